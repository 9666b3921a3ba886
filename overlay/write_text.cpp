#include "device/overlay_text.h"

#include <cstdio>

int main() {
  return std::fputs(npuvae::overlay::mlirAieText().c_str(), stdout) < 0 || std::fflush(stdout) != 0;
}
