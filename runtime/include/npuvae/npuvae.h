/* npuvae's C API: npuvae_vae takes a model at any size, and npuvae_decoder a compiled bundle.
 *
 * A program built against one release runs with every later one. Functions, enumerators and
 * trailing fields are only ever added, so expect values that this header does not list. */
#ifndef NPUVAE_NPUVAE_H
#define NPUVAE_NPUVAE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C. */

/** What a call returns. npuvae_last_error() has the particulars of a failure. */
typedef int32_t npuvae_status;
enum {
  NPUVAE_OK = 0,
  /** A null pointer, a wrong size, an option out of range, or a latent that is not finite. */
  NPUVAE_INVALID_ARGUMENT = 1,
  /** The bundle is missing, unreadable, damaged, or of a newer format. */
  NPUVAE_BAD_BUNDLE = 2,
  /** The back end cannot run this bundle on this machine. Another one may. */
  NPUVAE_BACKEND_UNAVAILABLE = 3,
  /** The back end failed while decoding. */
  NPUVAE_BACKEND_FAILED = 4,
  /** The progress callback asked to stop. */
  NPUVAE_CANCELLED = 5,
  /** The decoder is in the middle of another decode. */
  NPUVAE_BUSY = 6,
  NPUVAE_OUT_OF_MEMORY = 7,
  /** Anything else, such as a failed system call or a bug. */
  NPUVAE_UNEXPECTED = 8,
  /** The model cannot be read, or cannot be compiled for this shape. */
  NPUVAE_COMPILE_FAILED = 9
};

typedef int32_t npuvae_backend;
enum {
  /** The NPU where there is one, or else the CPU. The others never fall back. */
  NPUVAE_BACKEND_AUTO = 0,
  NPUVAE_BACKEND_XRT = 1,
  NPUVAE_BACKEND_SIM = 2,
  NPUVAE_BACKEND_CPU = 3
};

typedef int32_t npuvae_layout;
enum {
  /** [batch, channels, height, width] */
  NPUVAE_CHANNELS_FIRST = 0,
  /** [batch, height, width, channels] */
  NPUVAE_CHANNELS_LAST = 1,
  /** Any other shape or order that the model has. */
  NPUVAE_OTHER_LAYOUT = 2
};

typedef int32_t npuvae_element_type;
enum { NPUVAE_FLOAT32 = 0, NPUVAE_UINT8 = 1 };

/** A dense, row-major tensor, as the ONNX model has it. Only the library makes these. */
typedef struct npuvae_tensor_info {
  const int64_t *shape;
  size_t rank;
  size_t element_count;
  npuvae_layout layout;
  /** UTF-8. It differs from those of the decoder's other inputs, or other outputs. */
  const char *name;
  npuvae_element_type element_type;
} npuvae_tensor_info;

/** Your values for the input or output of this name. These two structs never grow. */
typedef struct npuvae_input {
  const char *name;
  const void *data;
  size_t element_count;
  npuvae_element_type element_type;
} npuvae_input;

typedef struct npuvae_output {
  const char *name;
  void *data;
  size_t element_count;
  npuvae_element_type element_type;
} npuvae_output;

/* Zero is the default of every option. Zero the struct, set `struct_size` to its sizeof, and set
 * what you need. A library that is older than an option refuses it unless it is zero. */

typedef struct npuvae_open_options {
  size_t struct_size;
  npuvae_backend backend;
  /** Up to 1024. Zero means one per processor. */
  int32_t threads;
} npuvae_open_options;

/** Called on the decoding thread with the finished fraction: 0 first, then rising, and 1 once the
 *  picture is written. Returning nonzero before that cancels the decode, with no further call. */
typedef int (*npuvae_progress_callback)(double fraction, void *user_data);

typedef struct npuvae_decode_options {
  size_t struct_size;
  npuvae_progress_callback progress;
  void *user_data;
  /** The least time between calls of `progress`, but for the last. Zero reports every step. */
  double progress_interval_seconds;
} npuvae_decode_options;

/** Decodes one latent at a time, on any thread. Separate decoders share nothing. */
typedef struct npuvae_decoder npuvae_decoder;

/** The release of the library that is running, as "MAJOR.MINOR.PATCH". */
const char *npuvae_version(void);

/** The cause of this thread's latest failure, for people to read; empty if there was none.
 *  The text lasts until the thread's next failure. */
const char *npuvae_last_error(void);

/** "auto", "xrt", "sim" or "cpu"; null for any other value. */
const char *npuvae_backend_name(npuvae_backend backend);
npuvae_status npuvae_backend_from_name(const char *name, npuvae_backend *backend);

/** Verifies the bundle and loads its weights; its files are not needed afterwards.
 *  `options` may be null. A failure sets `*decoder` to null. */
npuvae_status npuvae_decoder_open(const char *bundle_path, const npuvae_open_options *options,
                                  npuvae_decoder **decoder);

/** Frees a decoder that is not decoding. Does nothing with null. */
void npuvae_decoder_close(npuvae_decoder *decoder);

/** The back end in use. It is NPUVAE_BACKEND_AUTO only for a null decoder. */
npuvae_backend npuvae_decoder_backend(const npuvae_decoder *decoder);

/** Why NPUVAE_BACKEND_AUTO chose the CPU on a machine with an NPU, for people to read; empty
 *  otherwise. The text lasts as long as the decoder. */
const char *npuvae_decoder_fallback_reason(const npuvae_decoder *decoder);

/** The inputs and outputs that you pass, in the model's order. State is not among them.
 *  Each lasts as long as the decoder, and is null for a null decoder or an index past the last. */
size_t npuvae_decoder_input_count(const npuvae_decoder *decoder);
size_t npuvae_decoder_output_count(const npuvae_decoder *decoder);
const npuvae_tensor_info *npuvae_decoder_input_at(const npuvae_decoder *decoder, size_t index);
const npuvae_tensor_info *npuvae_decoder_output_at(const npuvae_decoder *decoder, size_t index);

/** The first of each. */
const npuvae_tensor_info *npuvae_decoder_input(const npuvae_decoder *decoder);
const npuvae_tensor_info *npuvae_decoder_output(const npuvae_decoder *decoder);

/** For a decoder with one float input and one float output.
 *  The counts are of floats, and must be the input's and the output's `element_count`.
 *  `options` may be null. A failure leaves `picture` as it was and the decoder usable. */
npuvae_status npuvae_decoder_decode(npuvae_decoder *decoder, const float *latent,
                                    size_t latent_count, float *picture, size_t picture_count,
                                    const npuvae_decode_options *options);

/** For any decoder. Takes every input once and writes the outputs that you list, both in any
 *  order. `options` may be null. A failure leaves the outputs and the state as they were. */
npuvae_status npuvae_decoder_decode_named(npuvae_decoder *decoder, const npuvae_input *inputs,
                                          size_t input_count, const npuvae_output *outputs,
                                          size_t output_count,
                                          const npuvae_decode_options *options);

/** Makes the state zeros, as it is after opening. A decoder without state stays as it is. */
npuvae_status npuvae_decoder_reset_state(npuvae_decoder *decoder);

/** A finite input can overflow inside the model, and the decode succeeds all the same. After one,
 *  this counts the NaNs and infinities in its outputs, and the NaNs that a uint8 one shows as 0. */
npuvae_status npuvae_decoder_count_non_finite(npuvae_decoder *decoder, size_t *count);

/** A checkpoint, an ONNX file or a bundle. Each size is compiled into the user's cache when it is
 *  first met, by the installation's `npuvae` program. It serves one call at a time. */
typedef struct npuvae_vae npuvae_vae;

typedef int32_t npuvae_latent_form;
enum {
  /** What the VAE's own decode takes. From an encoder, the mean. */
  NPUVAE_LATENT_OWN = 0,
  /** What the diffusion model works on. */
  NPUVAE_LATENT_SCALED = 1,
  /** Only from an encoder: the own means, and then the logarithms of their variances. */
  NPUVAE_LATENT_DISTRIBUTION = 2
};

/** Dense, row-major floats. This struct never grows. */
typedef struct npuvae_array {
  const float *data;
  const int64_t *shape;
  size_t rank;
} npuvae_array;

typedef struct npuvae_vae_options {
  size_t struct_size;
  npuvae_backend backend;
  int32_t threads;
  /** "sd", "sdxl", "sd3" or "flux1", where the model's file does not tell its scaling. */
  const char *family;
  /** "plain", "standard" or "full". The default is "full" on the CPU, and "standard" elsewhere. */
  const char *precision;
  /** Stands for the weights in the cache, in place of the files' paths and times. */
  const char *identity;
  /** Unless both are zero, they replace the model's scaling: own = scaled / scale + shift. */
  double latent_scale;
  double latent_shift;
  /** From 0 to 1, for a decoder that takes one, as those of LTX-Video do from 0.9.5. */
  double timestep;
} npuvae_vae_options;

/** The model is read when it is used, so its files must stay. `options` may be null.
 *  A failure sets `*vae` to null. */
npuvae_status npuvae_vae_open(const char *model_path, const npuvae_vae_options *options,
                              npuvae_vae **vae);

/** Frees a VAE that is not in a call. Does nothing with null. */
void npuvae_vae_close(npuvae_vae *vae);

/** The input is [batch, channels, height, width], one image without the first axis, or clips as
 *  [batch, channels, frames, height, width]. The result belongs to the VAE, and lasts until its
 *  next call that succeeds. `options` may be null, and its `progress` is first called after any
 *  compile. */
npuvae_status npuvae_vae_decode(npuvae_vae *vae, const npuvae_array *latent,
                                npuvae_latent_form form, const npuvae_decode_options *options,
                                npuvae_array *picture);
npuvae_status npuvae_vae_encode(npuvae_vae *vae, const npuvae_array *picture,
                                npuvae_latent_form form, const npuvae_decode_options *options,
                                npuvae_array *latent);

/** Called on the decoding thread with a clip's next frames, as [batch, channels, frames, height,
 *  width]. They last until it returns. Returning nonzero cancels the decode. */
typedef int (*npuvae_frames_callback)(const npuvae_array *frames, void *user_data);

/** Decodes a clip, and hands over its frames as they finish. Those of a batch, and of a model that
 *  does not stream, come all at once. `options` may be null. */
npuvae_status npuvae_vae_decode_frames(npuvae_vae *vae, const npuvae_array *latent,
                                       npuvae_latent_form form,
                                       const npuvae_decode_options *options,
                                       npuvae_frames_callback receive, void *user_data);

/** These three are of the latest decode or encode, and their texts last until the next. Before the
 *  first, the back end is NPUVAE_BACKEND_AUTO. The warnings are for people, one on each line. */
npuvae_backend npuvae_vae_backend(const npuvae_vae *vae);
const char *npuvae_vae_fallback_reason(const npuvae_vae *vae);
const char *npuvae_vae_warnings(const npuvae_vae *vae);

/* NOLINTEND(modernize-use-using,readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
