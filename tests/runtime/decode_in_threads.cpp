// For ThreadSanitizer: decoders with threads of their own work side by side, and are cancelled.
// It takes a bundle, so that the compiler need not be built with the sanitizer.
#include <npuvae/npuvae.hpp>

#include <future>
#include <iostream>
#include <random>

namespace {

std::vector<float> cancelAndDecode(const char *bundle, npuvae::Backend backend, int threads) {
  npuvae::Decoder decoder(bundle, {backend, threads});
  std::vector<float> latent(decoder.input().elementCount), picture(decoder.output().elementCount);
  std::mt19937 random(0);
  for (float &value : latent)
    value = std::normal_distribution<float>()(random);

  const std::stop_source stop;
  const auto stopHalfWay = [&](double fraction) {
    if (fraction > 0.3)
      stop.request_stop();
  };
  try {
    decoder.decode(latent, picture, {.progress = stopHalfWay, .stopToken = stop.get_token()});
  } catch (const npuvae::Exception &error) {
    if (error.status() != npuvae::Status::Cancelled)
      throw;
  }
  // Any thread may use a decoder.
  std::async(std::launch::async, [&] { decoder.decode(latent, picture); }).get();
  return picture;
}

} // namespace

int main(int count, char **arguments) try {
  if (count != 2)
    throw std::invalid_argument("usage: decode_in_threads BUNDLE");
  for (const npuvae::Backend backend : {npuvae::Backend::Cpu, npuvae::Backend::Sim}) {
    auto first = std::async(std::launch::async, cancelAndDecode, arguments[1], backend, 2);
    auto second = std::async(std::launch::async, cancelAndDecode, arguments[1], backend, 3);
    if (first.get() != second.get())
      throw std::runtime_error("the picture depends on the number of threads");
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
