#include "device/device_program.h"
#include "device/xdna2.h"
#include "support/integer_math.h"

namespace npuvae::device {

bool HostLayout::holds(int64_t pixels, int64_t channels) const {
  // Planes nest inside rows, so the last element lies furthest. No product here can overflow.
  const auto fits = [](int64_t count, int64_t bytesEach, int64_t within) {
    return count > 0 && bytesEach > 0 && count <= within / bytesEach;
  };
  return bufferBytes <= device::kMaxHostBufferBytes && planeBytes <= bufferBytes &&
         firstByte >= 0 && fits(channelsPerPlane, 2, bufferBytes) &&
         fits(pixelsPerRow, 2 * channelsPerPlane, planeBytes) &&
         fits(ceilDiv(channels, channelsPerPlane), planeBytes, rowBytes) &&
         fits(ceilDiv(pixels, pixelsPerRow), rowBytes, bufferBytes) && firstByte < bufferBytes &&
         lowPartBytes >= 0 && lowPartBytes < planeBytes &&
         byteOffset(pixels - 1, channels - 1) + lowPartBytes + 2 <= bufferBytes;
}

} // namespace npuvae::device
