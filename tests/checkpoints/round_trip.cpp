// round_trip MODEL HEIGHT WIDTH [FRAMES]: encodes a ramp and decodes it again, through the C++ API
// with scaled latents, and prints the picture's values, or the clip's as they come.
#include <npuvae/npuvae.hpp>

#include <cstdio>

int main(int argc, char **argv) try {
  if (argc != 4 && argc != 5)
    return 2;
  npuvae::Array picture{{3, std::stoi(argv[2]), std::stoi(argv[3])}};
  const int64_t frames = argc == 5 ? std::stoi(argv[4]) : 1;
  const int64_t count = 3 * frames * picture.shape[1] * picture.shape[2];
  if (frames > 1)
    picture.shape = {1, 3, frames, picture.shape[1], picture.shape[2]};
  for (int64_t index = 0; index < count; ++index)
    picture.values.push_back(static_cast<float>(index % 17) / 16);
  npuvae::Vae vae(argv[1], {.backend = npuvae::Backend::Cpu, .threads = 1});
  const npuvae::Array latent = vae.encode(picture, npuvae::LatentForm::Scaled);
  const auto print = [](const npuvae::Array &decoded) {
    for (const float value : decoded.values)
      std::printf("%.9g\n", value);
  };
  if (frames > 1)
    vae.decodeFrames(latent, print, npuvae::LatentForm::Scaled);
  else
    print(vae.decode(latent, npuvae::LatentForm::Scaled));
  return 0;
} catch (const npuvae::Exception &error) {
  std::printf("status %d: %s\n", static_cast<int>(error.status()), error.what());
  return 1;
} catch (...) {
  return 2;
}
