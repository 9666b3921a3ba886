#include "device/register_map.h"
#include "device/transaction.h"
#include "runtime/renewal.h"
#include "support/error.h"
#include "support/piped_input.h"
#include "tools/common/log.h"
#include "tools/npuvae/commands.h"

#include <fmt/ranges.h>

namespace npuvae::tool {
namespace {

std::string nameRegister(const device::Register &target) {
  using Kind = device::Register::Kind;
  switch (target.kind) {
  case Kind::Memory:
    return fmt::format("{} memory {:#x}", target.tile.name(), target.index);
  case Kind::Descriptor:
    return fmt::format("{} descriptor {}{}", target.tile.name(), target.index,
                       target.word == 0 ? "" : fmt::format(" word {}", target.word));
  case Kind::Lock:
    return fmt::format("{} lock {}", target.tile.name(), target.index);
  case Kind::LockRequest:
    return fmt::format("{} lock {} is {}", target.tile.name(), target.index, target.word);
  case Kind::Control:
    return target.channel().name() + " control";
  case Kind::Queue:
    return target.channel().name() + " queue";
  case Kind::Status:
    return target.channel().name() + " status";
  }
  __builtin_unreachable();
}

std::string nameAddress(uint32_t address) {
  try {
    return nameRegister(device::Register::at(address));
  } catch (const Error &) {
    return "a register that npuvae does not use";
  }
}

struct InstructionText {
  std::string operator()(const device::Write &op) const {
    return fmt::format("write {:#010x} {:#x}  ; {}", op.address, op.value, nameAddress(op.address));
  }

  std::string operator()(const device::BlockWrite &op) const {
    return fmt::format("block-write {:#010x} {:#x}  ; {}", op.address, fmt::join(op.words, " "),
                       nameAddress(op.address));
  }

  std::string operator()(const device::MaskWrite &op) const {
    return fmt::format("mask-write {:#010x} {:#x} mask {:#x}  ; {}", op.address, op.value, op.mask,
                       nameAddress(op.address));
  }

  std::string operator()(const device::MaskPoll &op) const {
    return fmt::format("mask-poll {:#010x} {:#x} mask {:#x}  ; {}", op.address, op.value, op.mask,
                       nameAddress(op.address));
  }

  std::string operator()(const device::AwaitToken &op) const {
    return fmt::format("await-token {} columns {}", op.channel.name(), op.columns);
  }

  std::string operator()(const device::PatchAddress &op) const {
    return fmt::format("patch-address {:#010x} argument {} offset {:#x}  ; {}", op.address,
                       op.argument, op.byteOffset, nameAddress(op.address));
  }

  std::string operator()(const device::Marker &) const { return "marker"; }
};

void printStream(std::span<const std::byte> stream) {
  for (device::TransactionReader reader(stream); !reader.atEnd();) {
    const int64_t offset = reader.byteOffset();
    fmt::print("{:>8}  {}\n", offset, std::visit(InstructionText(), reader.next()));
  }
}

} // namespace

ExitStatus disassemble(const DisassembleArguments &arguments) {
  if (!std::filesystem::is_directory(arguments.path)) {
    printStream(readFileOrPipe(arguments.path));
    return ExitStatus::Fine;
  }
  const device::DeviceProgram program =
      runtime::loadRunnableProgram(meta::Bundle(arguments.path), logInfo);
  for (size_t run = 0; run < program.streams.size(); ++run) {
    fmt::print("; run {}\n", run);
    printStream(program.streams[run]);
  }
  return ExitStatus::Fine;
}

} // namespace npuvae::tool
