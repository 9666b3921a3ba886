#include "compiler/import/checkpoint/vae_tensors.h"

#include "support/error_context.h"
#include "support/finite.h"
#include "support/limits.h"

#include <charconv>

namespace npuvae::importer {

bool hasModule(const std::map<std::string, TensorInFile> &tensors, const std::string &module) {
  const auto next = tensors.lower_bound(module + '.');
  return next != tensors.end() && next->first.starts_with(module + '.');
}

VaeTensors::VaeTensors(const std::map<std::string, TensorInFile> &checkpoint) {
  for (const std::string module : {"vae", "first_stage_model"})
    if (importer::hasModule(checkpoint, module))
      prefix_ = module + '.';
  for (const auto &[name, tensor] : checkpoint)
    if (name.starts_with(prefix_))
      tensors_.emplace(name.substr(prefix_.size()), tensor);
}

bool VaeTensors::hasModule(const std::string &module) const {
  return importer::hasModule(tensors_, module);
}

int64_t VaeTensors::lengthOf(const std::string &stem) const {
  int64_t length = 0;
  for (auto entry = tensors_.lower_bound(stem);
       entry != tensors_.end() && entry->first.starts_with(stem); ++entry) {
    const std::string &name = entry->first;
    int32_t index = -1;
    std::from_chars(name.data() + stem.size(), name.data() + name.size(), index);
    length = std::max(length, int64_t{index} + 1);
  }
  return length;
}

std::vector<std::string> VaeTensors::modulesIn(const std::string &list) const {
  std::vector<std::string> names;
  for (int64_t index = 0, length = lengthOf(list + '.'); index < length; ++index)
    if (!hasModule(names.emplace_back(fmt::format("{}.{}", list, index))))
      throw Error("the module '{}' is missing", storedName(names.back()));
  return names;
}

const TensorInFile &VaeTensors::at(const std::string &name) const {
  if (!has(name))
    throw Error("the tensor '{}' is missing", storedName(name));
  return tensors_.at(name);
}

const Shape &VaeTensors::shapeOf(const std::string &name, size_t rank) const {
  const Shape &shape = at(name).shape;
  if (shape.size() != rank)
    throw Error("the tensor '{}' has {} axes, where {} are needed", storedName(name), shape.size(),
                rank);
  if (const double count = uncheckedElementCount(shape);
      !(count >= 1 && count <= limits::kConstantElements))
    throw Error("the tensor '{}' has the shape {}, and a weight has 1 to 2^27 elements",
                storedName(name), fmt::join(shape, "x"));
  return shape;
}

compiler::Floats VaeTensors::view(const std::string &name, const Shape &shape) const {
  if (const Shape &stored = shapeOf(name, shape.size()); stored != shape)
    throw Error("the tensor '{}' has the shape {}, where {} is needed", storedName(name),
                fmt::join(stored, "x"), fmt::join(shape, "x"));
  return within("the tensor '" + storedName(name) + "'", [&] {
    compiler::Floats values(shape, at(name).view());
    if (!areAllFinite({values.data(), static_cast<size_t>(values.size())}))
      throw Error("it holds a NaN or an infinity, so the checkpoint is damaged");
    return values;
  });
}

void VaeTensors::requireNoneLeftOver(const std::set<std::string> &used,
                                     const std::vector<std::string> &otherModules) const {
  std::vector<std::string_view> left;
  for (const auto &[name, tensor] : tensors_)
    if (!used.contains(name) && std::ranges::none_of(otherModules, [&](const std::string &module) {
          return name == module || name.starts_with(module + '.');
        }))
      left.push_back(name);
  if (!left.empty())
    throw Error("the tensor '{}{:.200}' is left over{}, so this VAE has layers that npuvae does "
                "not know",
                prefix_, left.front(),
                left.size() > 1 ? fmt::format(", with {} more", left.size() - 1) : "");
}

} // namespace npuvae::importer
