// A test double of the XRT calls that the plug-in makes, with the simulator for an NPU. It keeps
// host and device memory apart, and refuses arguments that the real kernel does not take.
//
// A run whose input and output are a word each has no result but its time. It is not simulated, and
// takes as long as the cycle model says.
//
// An "xclbin" is a text that names a kernel as the overlay's text does. $XRT_DOUBLE_FAULT names
// something to go wrong, and so does a line "// fault: NAME" in one overlay: see faults.h.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

enum ert_cmd_state {
  ERT_CMD_STATE_COMPLETED = 4,
  ERT_CMD_STATE_ERROR = 5,
  ERT_CMD_STATE_ABORT = 6,
  ERT_CMD_STATE_TIMEOUT = 8,
  ERT_CMD_STATE_NORESPONSE = 9,
};

enum xclBOSyncDirection { XCL_BO_SYNC_BO_TO_DEVICE, XCL_BO_SYNC_BO_FROM_DEVICE };

namespace xrt {

namespace version {
inline unsigned major() {
  return 2;
}
inline unsigned minor() {
  return 25;
}
} // namespace version

namespace system {
unsigned enumerate_devices();
} // namespace system

namespace info {
enum class device { bdf };
} // namespace info

struct uuid {
  std::string kernelName;
  std::string fault;
};

class xclbin {
public:
  struct kernel {
    std::string name;
    std::string get_name() const { return name; }
  };

  explicit xclbin(const std::string &path);
  std::vector<kernel> get_kernels() const { return {kernel_}; }

private:
  friend class device;
  kernel kernel_;
  std::string fault_;
};

class device {
public:
  explicit device(unsigned number);
  uuid register_xclbin(const xclbin &file);

  template <info::device>
  std::string get_info() const {
    return "0000:c5:00.1";
  }

private:
  friend class hw_context;
  friend class run;
  struct State;
  std::shared_ptr<State> state_;
};

class hw_context {
public:
  hw_context(const device &on, const uuid &overlay);

private:
  friend class kernel;
  friend class run;
  struct State;
  std::shared_ptr<State> state_;
};

class kernel {
public:
  kernel(hw_context context, const std::string &name);
  int group_id(int argument) const;

private:
  friend class run;
  hw_context context_;
};

class bo {
public:
  enum class flags { cacheable, host_only };

  bo(const device &on, size_t bytes, flags kind, int group);
  /// A sub-buffer, which can only be an argument here.
  bo(const bo &parent, size_t bytes, size_t offset);
  size_t size() const { return bytes_; }
  void *map();
  void sync(xclBOSyncDirection direction, size_t bytes, size_t offset);
  void sync(xclBOSyncDirection direction) { sync(direction, bytes_, 0); }

private:
  friend class run;
  struct State;
  std::shared_ptr<State> state_;
  size_t bytes_;
  size_t offset_ = 0;
};

class run {
public:
  explicit run(kernel of) : kernel_(std::move(of)) {}

  /// As in XRT, a scalar must have exactly the argument's size.
  using Value = std::variant<std::monostate, uint64_t, uint32_t, bo>;
  void set_arg(int argument, Value value) { arguments_.at(argument) = std::move(value); }

  void start();
  /// The simulator runs here, so nothing has happened for a caller that does not wait.
  ert_cmd_state wait(std::chrono::milliseconds timeout);

private:
  template <typename T>
  const T &argument(int index) const;
  bo::State &buffer(int index, bo::flags kind) const;

  kernel kernel_;
  std::vector<Value> arguments_ = std::vector<Value>(8);
  bool started_ = false;
  bool interrupted_ = false;
};

} // namespace xrt
