#include "compiler/import/onnx/external_files.h"

#include <onnx/onnx_pb.h>

#include <fstream>

namespace npuvae::importer {

std::set<std::string> externalFilesOf(const std::filesystem::path &model) {
  std::ifstream file(model, std::ios::binary);
  onnx::ModelProto proto;
  std::set<std::string> locations;
  if (proto.ParseFromIstream(&file))
    for (const onnx::TensorProto &tensor : proto.graph().initializer())
      for (const auto &entry : tensor.external_data())
        if (entry.key() == "location")
          locations.insert(entry.value());
  return locations;
}

} // namespace npuvae::importer
