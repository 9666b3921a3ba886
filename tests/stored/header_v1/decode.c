/* A user's program of the first release. It decodes raw floats from stdin to stdout. */
#include <npuvae/npuvae.h>

#include <stdio.h>
#include <stdlib.h>

static void check(npuvae_status status) {
  if (status != NPUVAE_OK) {
    fprintf(stderr, "%s\n", npuvae_last_error());
    exit(status);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: decode BUNDLE BACKEND\n", stderr);
    return NPUVAE_INVALID_ARGUMENT;
  }
  npuvae_open_options opening = {.struct_size = sizeof opening, .threads = 1};
  check(npuvae_backend_from_name(argv[2], &opening.backend));
  npuvae_decoder *decoder;
  check(npuvae_decoder_open(argv[1], &opening, &decoder));
  fputs(npuvae_backend_name(npuvae_decoder_backend(decoder)), stderr);

  const size_t inputs = npuvae_decoder_input(decoder)->element_count;
  const size_t outputs = npuvae_decoder_output(decoder)->element_count;
  float latent[inputs], picture[outputs];
  const size_t given = fread(latent, sizeof(float), inputs, stdin);
  const npuvae_decode_options decoding = {.struct_size = sizeof decoding};
  check(npuvae_decoder_decode(decoder, latent, given, picture, outputs, &decoding));
  npuvae_decoder_close(decoder);
  return fwrite(picture, sizeof(float), outputs, stdout) == outputs ? 0 : NPUVAE_UNEXPECTED;
}
