// The parts of the C and C++ APIs that no back end has a say in.
#include "tests/meta/fixtures.h"
#include "tests/runtime/status_matcher.h"

#include <npuvae/npuvae.hpp>

#include <cmath>
#include <thread>

namespace npuvae {
namespace {

using test::failsWith;
using testing::ElementsAre;
using testing::HasSubstr;

MATCHER_P(isRefusedFor, part, "") {
  *result_listener << "with the message: " << npuvae_last_error();
  return arg == NPUVAE_INVALID_ARGUMENT && testing::Value(npuvae_last_error(), HasSubstr(part));
}

class Api : public test::InFolder {
protected:
  Api() { meta::writeBundle(bundle, test::smallDecoder()); }
  ~Api() override { npuvae_decoder_close(handle); }

  npuvae_status openInC(const npuvae_open_options *options = nullptr) {
    npuvae_decoder_close(handle);
    return npuvae_decoder_open(bundle.c_str(), options, &handle);
  }

  npuvae_status decodeInC(const npuvae_decode_options *options = nullptr) {
    return npuvae_decoder_decode(handle, latent.data(), latent.size(), picture.data(),
                                 picture.size(), options);
  }

  auto opening(OpenOptions options = {}) {
    return [this, options] { return Decoder(bundle, options); };
  }

  const std::filesystem::path bundle = folder / "bundle";
  const std::vector<float> latent = std::vector<float>(size_t{4} * 3 * 5, 0.5F);
  std::vector<float> picture = std::vector<float>(size_t{3} * 6 * 10);
  npuvae_decoder *handle = nullptr;
};

// Programs and bindings that are already built rely on each of these numbers.
TEST(Abi, NumbersAndOffsetsNeverChange) {
  EXPECT_THAT((std::vector{NPUVAE_OK, NPUVAE_INVALID_ARGUMENT, NPUVAE_BAD_BUNDLE,
                           NPUVAE_BACKEND_UNAVAILABLE, NPUVAE_BACKEND_FAILED, NPUVAE_CANCELLED,
                           NPUVAE_BUSY, NPUVAE_OUT_OF_MEMORY, NPUVAE_UNEXPECTED}),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT((std::vector{NPUVAE_CHANNELS_FIRST, NPUVAE_CHANNELS_LAST, NPUVAE_OTHER_LAYOUT}),
              ElementsAre(0, 1, 2));
  EXPECT_THAT((std::vector{NPUVAE_FLOAT32, NPUVAE_UINT8}), ElementsAre(0, 1));
  EXPECT_THAT((std::vector{sizeof(npuvae_input), sizeof(npuvae_output)}), ElementsAre(32, 32));
  EXPECT_THAT((std::vector<std::string>{npuvae_backend_name(0), npuvae_backend_name(1),
                                        npuvae_backend_name(2), npuvae_backend_name(3)}),
              ElementsAre("auto", "xrt", "sim", "cpu"));
  EXPECT_THAT(
      (std::vector{offsetof(npuvae_tensor_info, rank), offsetof(npuvae_tensor_info, element_count),
                   offsetof(npuvae_tensor_info, layout), offsetof(npuvae_tensor_info, name),
                   offsetof(npuvae_tensor_info, element_type)}),
      ElementsAre(8, 16, 24, 32, 40));
  EXPECT_THAT(
      (std::vector{offsetof(npuvae_open_options, backend), offsetof(npuvae_open_options, threads)}),
      ElementsAre(8, 12));
  EXPECT_THAT((std::vector{offsetof(npuvae_decode_options, progress),
                           offsetof(npuvae_decode_options, user_data),
                           offsetof(npuvae_decode_options, progress_interval_seconds)}),
              ElementsAre(8, 16, 24));
  EXPECT_EQ(NPUVAE_COMPILE_FAILED, 9);
  EXPECT_THAT((std::vector{NPUVAE_LATENT_OWN, NPUVAE_LATENT_SCALED, NPUVAE_LATENT_DISTRIBUTION}),
              ElementsAre(0, 1, 2));
  EXPECT_EQ(sizeof(npuvae_array), 24);
  using VaeOptions = npuvae_vae_options;
  EXPECT_THAT((std::vector{offsetof(VaeOptions, backend), offsetof(VaeOptions, threads),
                           offsetof(VaeOptions, family), offsetof(VaeOptions, precision),
                           offsetof(VaeOptions, identity), offsetof(VaeOptions, latent_scale),
                           offsetof(VaeOptions, latent_shift)}),
              ElementsAre(8, 12, 16, 24, 32, 40, 48));
}

TEST_F(Api, AVaeTakesABundleAndChecksItsArguments) {
  Decoder(bundle).decode(latent, picture);
  Vae vae(bundle);
  EXPECT_EQ(vae.backend(), Backend::Auto);
  const Array decoded = vae.decode({{4, 3, 5}, latent});
  EXPECT_THAT(decoded.shape, ElementsAre(1, 3, 6, 10));
  EXPECT_EQ(decoded.values, picture);
  EXPECT_EQ(vae.backend(), Backend::Cpu);
  EXPECT_THAT([&] { vae.decode({{4, 3, 4}, latent}); },
              failsWith(Status::InvalidArgument, "do not fill"));
  EXPECT_THAT([&] { vae.decode({{4, 5, 3}, latent}); },
              failsWith(Status::InvalidArgument, "the bundle takes"));
  EXPECT_THAT([&] { vae.decode({{4, 3, 5}, latent}, static_cast<LatentForm>(7)); },
              failsWith(Status::InvalidArgument, "no latent form"));

  npuvae_vae *plain = nullptr;
  ASSERT_EQ(npuvae_vae_open(bundle.c_str(), nullptr, &plain), NPUVAE_OK);
  npuvae_array result{};
  EXPECT_THAT(npuvae_vae_decode(plain, nullptr, 0, nullptr, &result), isRefusedFor("null"));
  EXPECT_THAT(npuvae_vae_decode(plain, &result, 0, nullptr, &result), isRefusedFor("null"));
  EXPECT_THAT(npuvae_vae_encode(nullptr, &result, 0, nullptr, &result), isRefusedFor("null"));
  npuvae_vae_close(plain);
}

TEST_F(Api, NamedBuffersAreCheckedBeforeTheyAreRead) {
  npuvae_decoder *decoder = nullptr;
  ASSERT_EQ(npuvae_decoder_open(bundle.c_str(), nullptr, &decoder), NPUVAE_OK);
  EXPECT_EQ(npuvae_decoder_input_count(decoder), 1);
  EXPECT_EQ(npuvae_decoder_output_count(nullptr), 0);
  EXPECT_EQ(npuvae_decoder_output_at(decoder, 1), nullptr);
  EXPECT_EQ(npuvae_decoder_reset_state(nullptr), NPUVAE_INVALID_ARGUMENT);

  const char *name = npuvae_decoder_input_at(decoder, 0)->name;
  const auto errorOf = [&](const npuvae_input *input) -> std::string {
    const npuvae_status status =
        npuvae_decoder_decode_named(decoder, input, 1, nullptr, 0, nullptr);
    return status == NPUVAE_OK ? "none" : npuvae_last_error();
  };
  const npuvae_input good{name, latent.data(), latent.size(), NPUVAE_FLOAT32};
  const npuvae_input unnamed{nullptr, latent.data(), latent.size(), NPUVAE_FLOAT32};
  const npuvae_input empty{name, nullptr, latent.size(), NPUVAE_FLOAT32};
  const npuvae_input unknown{name, latent.data(), latent.size(), 7};
  EXPECT_EQ(errorOf(nullptr), "the list of inputs is a null pointer");
  EXPECT_EQ(errorOf(&unnamed), "the name of input 0 is a null pointer");
  EXPECT_EQ(errorOf(&empty), "the data of the input 'input' is a null pointer");
  EXPECT_EQ(errorOf(&unknown), "there is no element type number 7");
  EXPECT_EQ(errorOf(&good), "none");
  npuvae_decoder_close(decoder);
}

TEST_F(Api, NamesBackEnds) {
  EXPECT_EQ(parseBackend("sim"), Backend::Sim);
  EXPECT_EQ(nameOf(Backend::Xrt), "xrt");
  EXPECT_EQ(npuvae_backend_name(-1), nullptr);
  EXPECT_EQ(npuvae_backend_name(4), nullptr);
  EXPECT_THAT([] { parseBackend("gpu"); }, failsWith(Status::InvalidArgument, "choose from auto"));
}

TEST_F(Api, DescribesTheModelsOwnLayout) {
  const TensorInfo input = Decoder(bundle).input();
  EXPECT_THAT(input.shape, ElementsAre(1, 4, 3, 5));
  EXPECT_EQ(input.layout, Layout::ChannelsFirst);
}

TEST_F(Api, TellsTheCausesOfAFailedOpenApart) {
  EXPECT_THAT(opening({.threads = -1}), failsWith(Status::InvalidArgument, "threads is -1"));
  EXPECT_THAT(opening({.threads = 1025}), failsWith(Status::InvalidArgument, "threads is 1025"));
  EXPECT_THAT(opening({static_cast<Backend>(258)}), failsWith(Status::InvalidArgument, "258"));
  EXPECT_THAT(opening({Backend::Sim}), failsWith(Status::BackendUnavailable, "too wide"));
  writeFile(bundle / "meta.bin", asBytes("damaged"));
  EXPECT_THAT(opening(), failsWith(Status::BadBundle, "checksum"));
  std::filesystem::remove_all(bundle);
  EXPECT_THAT(opening(), failsWith(Status::BadBundle, bundle));
  std::filesystem::create_symlink(bundle, bundle);
  EXPECT_THAT(opening(), failsWith(Status::BadBundle, bundle));
}

TEST_F(Api, AFailedOpenGivesNull) {
  ASSERT_EQ(openInC(), NPUVAE_OK);
  npuvae_decoder *result = handle;
  EXPECT_EQ(npuvae_decoder_open("", nullptr, &result), NPUVAE_BAD_BUNDLE);
  EXPECT_EQ(result, nullptr);
}

TEST_F(Api, RefusesNullPointers) {
  npuvae_backend backend = 0;
  EXPECT_THAT(npuvae_backend_from_name(nullptr, &backend), isRefusedFor("name"));
  EXPECT_THAT(npuvae_backend_from_name("cpu", nullptr), isRefusedFor("place for the back end"));
  EXPECT_THAT(npuvae_decoder_open(nullptr, nullptr, &handle), isRefusedFor("path"));
  EXPECT_THAT(npuvae_decoder_open(bundle.c_str(), nullptr, nullptr), isRefusedFor("decoder"));
  EXPECT_THAT(decodeInC(), isRefusedFor("the decoder is a null"));
  EXPECT_EQ(npuvae_decoder_input(nullptr), nullptr);
  EXPECT_EQ(npuvae_decoder_output(nullptr), nullptr);
  EXPECT_EQ(npuvae_decoder_backend(nullptr), NPUVAE_BACKEND_AUTO);
  ASSERT_EQ(openInC(), NPUVAE_OK);
  EXPECT_THAT(npuvae_decoder_decode(handle, nullptr, 60, picture.data(), 180, nullptr),
              isRefusedFor("latent"));
  EXPECT_THAT(npuvae_decoder_decode(handle, latent.data(), 60, nullptr, 180, nullptr),
              isRefusedFor("picture"));
}

TEST_F(Api, TakesOptionsFromALaterHeaderUnlessANewOneIsSet) {
  struct {
    npuvae_open_options known;
    int64_t added;
  } later{{sizeof later, NPUVAE_BACKEND_SIM}, 0};
  EXPECT_EQ(openInC(&later.known), NPUVAE_BACKEND_UNAVAILABLE);
  later.known.backend = NPUVAE_BACKEND_CPU;
  EXPECT_EQ(openInC(&later.known), NPUVAE_OK);
  later.added = 1;
  EXPECT_THAT(openInC(&later.known), isRefusedFor("newer release"));
}

TEST_F(Api, RefusesOptionsThatMakeNoSense) {
  for (const size_t size : {size_t{0}, size_t{12}, SIZE_MAX}) {
    const npuvae_open_options options{size};
    EXPECT_THAT(openInC(&options), isRefusedFor("struct_size"));
  }
  ASSERT_EQ(openInC(), NPUVAE_OK);
  const npuvae_decode_options options{.struct_size = sizeof options,
                                      .progress_interval_seconds = NAN};
  EXPECT_THAT(decodeInC(&options), isRefusedFor("interval"));
}

TEST_F(Api, EachThreadKeepsItsOwnLastError) {
  ASSERT_THAT(decodeInC(), isRefusedFor("decoder"));
  std::thread([] {
    EXPECT_STREQ(npuvae_last_error(), "");
    EXPECT_THAT(npuvae_backend_from_name("cpu", nullptr), isRefusedFor("back end"));
  }).join();
  EXPECT_THAT(npuvae_last_error(), HasSubstr("decoder"));
}

TEST_F(Api, NoExceptionLeavesTheCApi) {
  ASSERT_EQ(openInC(), NPUVAE_OK);
  npuvae_decode_options options{sizeof options};
  options.progress = [](double, void *) -> int { throw std::bad_alloc(); };
  EXPECT_EQ(decodeInC(&options), NPUVAE_OUT_OF_MEMORY);
  options.progress = [](double, void *) -> int { throw 1; };
  EXPECT_EQ(decodeInC(&options), NPUVAE_UNEXPECTED);
  EXPECT_EQ(decodeInC(), NPUVAE_OK);
}

TEST_F(Api, AnExceptionFromProgressReachesACppCaller) {
  Decoder decoder(bundle, {.threads = 1});
  const DecodeOptions options{[](double fraction) {
    if (fraction > 0)
      throw std::domain_error("enough");
  }};
  EXPECT_THROW(decoder.decode(latent, picture, options), std::domain_error);
  EXPECT_THAT(picture, testing::Each(0));
}

TEST_F(Api, ALongIntervalLeavesTheFirstAndLastReports) {
  std::vector<double> fractions;
  Decoder(bundle).decode(latent, picture,
                         {.progress = [&](double fraction) { fractions.push_back(fraction); },
                          .progressInterval = std::chrono::hours(1)});
  EXPECT_THAT(fractions, ElementsAre(0, 1));
}

TEST_F(Api, AForkedChildIsRefusedAndCanClose) {
  const npuvae_open_options options{.struct_size = sizeof options, .threads = 2};
  ASSERT_EQ(openInC(&options), NPUVAE_OK);
  const auto inChild = [&] {
    const npuvae_status status = decodeInC();
    npuvae_decoder_close(handle);
    std::_Exit(status);
  };
  EXPECT_EXIT(inChild(), testing::ExitedWithCode(NPUVAE_INVALID_ARGUMENT), "");
}

TEST_F(Api, ADecodeDuringADecodeIsRefused) {
  Decoder decoder(bundle);
  const auto decodeAgain = [&](double) { decoder.decode(latent, picture); };
  EXPECT_THAT([&] { decoder.decode(latent, picture, {decodeAgain}); },
              failsWith(Status::Busy, "already decoding"));
  EXPECT_NO_THROW(decoder.decode(latent, picture));
}

} // namespace
} // namespace npuvae
