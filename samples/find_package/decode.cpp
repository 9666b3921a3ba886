// Decodes a latent with npuvae's C++ API.
#include "sample_files.h"

#include <npuvae/npuvae.hpp>

#include <iostream>

int main(int argc, char **argv) try {
  if (argc != 4)
    throw std::runtime_error("usage: decode_cpp BUNDLE LATENT.npy PICTURE.ppm");

  npuvae::Decoder decoder(argv[1]);
  const npuvae::TensorInfo output = decoder.output();
  if (output.layout != npuvae::Layout::ChannelsFirst || output.shape.size() != 4 ||
      output.shape[1] != 3)
    throw std::runtime_error("this sample needs a model that gives RGB with the channels first");

  std::vector<float> latent(decoder.input().elementCount), picture(output.elementCount);
  if (!readNpy(argv[2], latent.data(), latent.size()))
    throw std::runtime_error(std::string(argv[2]) + " is no float32 .npy file of the right size");

  const auto show = [](double fraction) { std::cerr << static_cast<int>(100 * fraction) << "%\r"; };
  decoder.decode(latent, picture,
                 {.progress = show, .progressInterval = std::chrono::milliseconds(100)});

  if (!writePpm(argv[3], picture.data(), output.shape[3], output.shape[2]))
    throw std::runtime_error(std::string("cannot write ") + argv[3]);
  std::cout << "decoded on the " << nameOf(decoder.backend()) << " back end\n";
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
