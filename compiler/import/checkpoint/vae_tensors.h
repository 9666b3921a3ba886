#pragma once

#include "compiler/support/array.h"
#include "support/safetensors.h"

#include <functional>
#include <set>

namespace npuvae::importer {

/// The tensors of a checkpoint that are its VAE's. Names here leave out the VAE's prefix, and
/// errors put it back.
class VaeTensors {
public:
  explicit VaeTensors(const std::map<std::string, TensorInFile> &checkpoint);

  const std::map<std::string, TensorInFile> &all() const { return tensors_; }
  std::string storedName(const std::string &name) const { return prefix_ + name; }

  bool has(const std::string &name) const { return tensors_.contains(name); }
  /// Whether any tensor lies inside the module of this name.
  bool hasModule(const std::string &module) const;
  /// One more than the highest N among the names that start with `stem` and then N, or else 0.
  int64_t lengthOf(const std::string &stem) const;
  /// The names of the numbered modules in a list, in order. Throws if one of them is missing.
  std::vector<std::string> modulesIn(const std::string &list) const;

  /// Throws if the tensor is missing or has another number of axes.
  const Shape &shapeOf(const std::string &name, size_t rank) const;

  /// Throws unless the tensor is there, finite and of this shape.
  compiler::Floats view(const std::string &name, const Shape &shape) const;
  std::vector<float> read(const std::string &name, const Shape &shape) const {
    return view(name, shape).toVector();
  }

  /// Throws if a tensor is neither among `used` nor one of the `otherModules` or inside one.
  void requireNoneLeftOver(const std::set<std::string> &used,
                           const std::vector<std::string> &otherModules) const;

private:
  const TensorInFile &at(const std::string &name) const;

  std::string prefix_;
  std::map<std::string, TensorInFile> tensors_;
};

bool hasModule(const std::map<std::string, TensorInFile> &tensors, const std::string &module);

} // namespace npuvae::importer
