#include "device/script_writer.h"

#include "device/xdna2.h"
#include "support/error.h"

#include <algorithm>
#include <cstring>

namespace npuvae::device {
namespace {

size_t wordAt(int32_t address) {
  return (address - core::kFirstStepAddress) / kWordBytes;
}

} // namespace

int32_t ScriptWriter::end() const {
  return static_cast<int32_t>(core::kFirstStepAddress + kWordBytes * steps_.size());
}

int32_t ScriptWriter::add(core::Opcode opcode, const std::vector<int32_t> &operands) {
  const int32_t step = end();
  steps_.resize(wordAt(operandOf(step, 0)));
  steps_.insert(steps_.end(), operands.begin(), operands.end());
  core::StepHeader header{opcode, static_cast<uint8_t>(end() - step), {}};
  std::ranges::fill(header.uses, core::kDiscardedAddress);
  setHeader(step, header);
  return step;
}

int32_t ScriptWriter::repeatFrom(int32_t first, int32_t count) {
  const int32_t step = add(core::Opcode::Repeat, {0, first, count});
  feed(step, operandOf(step, 0));
  return step;
}

int32_t ScriptWriter::operandOf(int32_t step, int index) {
  return static_cast<int32_t>(step + sizeof(core::StepHeader) + kWordBytes * index);
}

void ScriptWriter::set(int32_t operand, int32_t value) {
  steps_[wordAt(operand)] = value;
}

void ScriptWriter::feed(int32_t step, int32_t operand) {
  if (spareUses(step) == 0)
    throw Error("a step of a script has at most {} uses", core::kMaxUses);
  core::StepHeader header = headerAt(step);
  *std::ranges::find(header.uses, core::kDiscardedAddress) = operand;
  setHeader(step, header);
}

int ScriptWriter::spareUses(int32_t step) const {
  return static_cast<int>(std::ranges::count(headerAt(step).uses, core::kDiscardedAddress));
}

std::vector<uint32_t> ScriptWriter::words(const core::ScriptHeader &header) const {
  std::vector<uint32_t> words(sizeof(header) / kWordBytes);
  std::memcpy(words.data(), &header, sizeof(header));
  words.insert(words.end(), steps_.begin(), steps_.end());
  return words;
}

core::StepHeader ScriptWriter::headerAt(int32_t step) const {
  core::StepHeader header;
  std::memcpy(&header, &steps_[wordAt(step)], sizeof(header));
  return header;
}

void ScriptWriter::setHeader(int32_t step, const core::StepHeader &header) {
  std::memcpy(&steps_[wordAt(step)], &header, sizeof(header));
}

} // namespace npuvae::device
