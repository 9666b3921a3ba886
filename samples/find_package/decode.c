/* Decodes a latent with npuvae's C API. */
#include "sample_files.h"

#include <npuvae/npuvae.h>

#include <stdlib.h>

static void require(bool condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "%s\n", message);
    exit(2);
  }
}

static void check(npuvae_status status) {
  require(status == NPUVAE_OK, npuvae_last_error());
}

static int show(double fraction, void *stream) {
  fprintf(stream, "%.0f%%\r", 100 * fraction);
  return 0; /* Anything else would cancel. */
}

int main(int argc, char **argv) {
  require(argc == 4, "usage: decode_c BUNDLE LATENT.npy PICTURE.ppm");

  npuvae_decoder *decoder;
  check(npuvae_decoder_open(argv[1], NULL, &decoder));
  const npuvae_tensor_info *input = npuvae_decoder_input(decoder);
  const npuvae_tensor_info *output = npuvae_decoder_output(decoder);
  require(output->layout == NPUVAE_CHANNELS_FIRST && output->rank == 4 && output->shape[1] == 3,
          "this sample needs a model that gives RGB with the channels first");

  float *latent = malloc(input->element_count * sizeof(float));
  float *picture = malloc(output->element_count * sizeof(float));
  require(latent && picture, "out of memory");
  require(readNpy(argv[2], latent, input->element_count),
          "the latent is no float32 .npy file of the right size");

  const npuvae_decode_options options = {.struct_size = sizeof options,
                                         .progress = show,
                                         .user_data = stderr,
                                         .progress_interval_seconds = 0.1};
  check(npuvae_decoder_decode(decoder, latent, input->element_count, picture, output->element_count,
                              &options));

  require(writePpm(argv[3], picture, output->shape[3], output->shape[2]),
          "cannot write the picture");
  printf("decoded on the %s back end\n", npuvae_backend_name(npuvae_decoder_backend(decoder)));
  free(picture);
  free(latent);
  npuvae_decoder_close(decoder);
  return 0;
}
