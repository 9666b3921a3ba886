// The kernels that a script can call. Addresses are byte offsets into the core's data memory,
// aligned to 64 unless said otherwise. A `piece` is 32 BF16 pixels of 32 channels, and is changed
// in place. `channels` counts the real channels from this plane on, so it may be any integer.
// A count of bytes, pieces, rows or taps is positive.
#pragma once

#include <cstdint>

namespace npuvae::core::kernels {

using Address = int32_t;

// Moving and reshaping: movement.cpp.

/// `bytes` is a multiple of 128.
void fill(Address to, int32_t bytes, int32_t word);
void copy(Address to, Address from, int32_t bytes);

/// Doubles a row of 8 pixels into two rows of 16.
void upsample(Address piece, Address from);

/// Drops each pixel's first `count` channels, up to 31, and appends as many from `nextPlane`.
void shiftChannels(Address piece, Address nextPlane, int32_t count);

/// A bit for each pixel of a piece that lies inside the image. It is piece `number` of a tile
/// whose corner is at (left, top); the image's last row may be short.
int32_t visible(int32_t number, int32_t tileWidth, int32_t left, int32_t top, int32_t width,
                int32_t fullRows, int32_t lastRowWidth);

/// Reorders a piece into bricks, as sums have them.
void toBricks(Address piece);

/// Writes a piece as BFP16 with the given Packing, and spoils it. What is not a visible pixel's
/// real channel becomes zero. `to` may be `piece`, unless the packing is ByBlock.
void encode(Address to, Address piece, int32_t packing, int32_t visiblePixels, int32_t channels);

/// Leaves what `encode` with the same operands would round away. Encoding that gives the low part
/// of a split value.
void dropBlocks(Address piece, int32_t packing, int32_t visiblePixels, int32_t channels);

// Products: product.cpp.

/// Sets every pixel of `pieces` pieces of sums to the 32 fp32 values at `bias`.
void startSums(Address sums, int32_t pieces, Address bias);

/// Adds a convolution over `blocks` blocks of input channels to the sums of `rows` rows of `width`
/// pixels, a multiple of 16. `input` is BFP16 [block][row][pixel], with the given pitches, and any
/// 16 pixels that it reads start at most 48 bytes into a 64-byte line. `weights` is
/// [block][tap row][tap column][32 outputs], of which the first `outputs` matter. Blocks times
/// taps is at least kFewestTaps.
void multiply(Address sums, Address input, Address weights, int32_t rows, int32_t width,
              int32_t rowBytes, int32_t blocks, int32_t blockBytes, int32_t tapRows,
              int32_t tapColumns, int32_t outputs);

/// Rounds a piece of sums to BF16. `piece` may be `sums`.
void narrow(Address piece, Address sums);
/// Gives what `narrow` would round away. `piece` may be `sums`.
void narrowLow(Address piece, Address sums);

// Element by element: elementwise.cpp.

void addPiece(Address piece, Address addend);
void multiplyPiece(Address piece, Address factor);
void affine(Address piece, Address table);
/// The bounds are the bits of BF16 values.
void clip(Address piece, int32_t lowest, int32_t highest);
/// The factor is the sum of two BF16 values, given as their bits.
void scaleNegatives(Address piece, int32_t factorHigh, int32_t factorLow);
void hardSwish(Address piece);
void silu(Address piece);
/// Applies a Curve. They are one kernel because they share the code of an exponential.
void saturate(Address piece, int32_t curve);
/// The exact GELU, or with `isTanhForm` its usual approximation.
void gelu(Address piece, int32_t isTanhForm);

// GroupNorm: moments.cpp. A plane's moments start as kMomentsBytes of zeros.

/// Adds the visible pixels to the moments.
void gatherMoments(Address moments, Address piece, int32_t visiblePixels);
/// Spoils `more`.
void mergeMoments(Address moments, Address more);

/// Turns the moments of consecutive planes into each channel's group mean and variance.
void poolGroups(Address moments, int32_t channels, int32_t groupChannels);

/// Writes the AffineTable that normalises a pooled plane, and spoils that. `epsilon` is a float's
/// bits.
void normTable(Address table, Address pooled, Address normWeights, int32_t epsilon);

// Softmax: softmax.cpp. `peaks` is a piece; `totals` is a piece of fp32 [pixel][channel].

/// Raises all of a pixel's peaks to its highest real channel, where that is higher.
void raisePeaks(Address peaks, Address from, int32_t channels);
/// piece = exp(from - peaks + lows), and 0 beyond the real channels. `lows` is a piece of what was
/// rounded away from `from`. It is clipped to a bound of at most 4, given as a BF16 value's bits,
/// so with a bound of 0 `from` will do.
void exponentiate(Address piece, Address from, Address peaks, int32_t channels, Address lows,
                  int32_t lowsBound);
void addTotals(Address totals, Address piece);
/// Replaces each pixel's totals by the reciprocal of their sum, for scalePixels.
void invertTotals(Address totals);
void scalePixels(Address piece, Address invertedTotals);
/// For a running softmax: multiplies each of `pieces` pieces of fp32 values by the piece `factors`,
/// which is in the same order.
void rescale(Address values, int32_t pieces, Address factors);

} // namespace npuvae::core::kernels
