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

/// Sets whatever is not a visible pixel's real channel to zero.
void mask(Address piece, int32_t visiblePixels, int32_t channels);

/// Reorders a piece into bricks, as sums have them, or back.
void toBricks(Address piece);

/// Writes a piece as BFP16 with the given Packing. It reorders the piece on the way, into a piece
/// that starts `spare` bytes after it, which may be 0. `to` must not overlap that one.
void encode(Address to, Address piece, int32_t packing, int32_t spare);
/// Writes BFP16 as [block][pixel], which is the input that `multiply` takes. The two must not
/// overlap.
void encodeByBlock(Address to, Address bricks);

/// Leaves what `encode` would round away. Encoding that gives the low part of a split value.
void dropBlocks(Address piece, int32_t packing);

// Products: product.cpp.

/// Sets every pixel of `pieces` pieces of sums to the 32 fp32 values at `bias`.
void startSums(Address sums, int32_t pieces, Address bias);

/// Adds a convolution over `blocks` blocks of input channels to the sums of `rows` rows of `width`
/// pixels, a multiple of 16. `input` is BFP16 [block][row][pixel], with the given pitches, and any
/// 16 pixels that it reads start at most 48 bytes into a 64-byte line. `weights` is
/// [block][tap row][tap column][32 outputs], of which the first `outputs` matter. For more than
/// 32, further planes of weights and of sums follow. Blocks times taps is at least kFewestTaps.
void multiply(Address sums, Address input, Address weights, int32_t rows, int32_t width,
              int32_t rowBytes, int32_t blocks, int32_t blockBytes, int32_t tapRows,
              int32_t tapColumns, int32_t outputs);

/// Rounds a piece of sums to BF16. `piece` may be `sums`.
void narrow(Address piece, Address sums);
/// Gives what `narrow` would round away, in bricks. They may start at `sums`.
void narrowLow(Address bricks, Address sums);

// Element by element: elementwise.cpp.

void addPiece(Address piece, Address addend);
void multiplyPiece(Address piece, Address factor);
void affine(Address piece, Address table);
/// The bounds are the bits of BF16 values.
void clip(Address piece, int32_t lowest, int32_t highest);
/// The factor is the sum of two BF16 values, given as their bits.
void scaleNegatives(Address piece, int32_t factorHigh, int32_t factorLow);
void hardSwish(Address piece);
/// Does `affine` first, unless `table` is 0.
void silu(Address piece, Address table);
/// Applies a Curve. They are one kernel because they share the code of an exponential.
void saturate(Address piece, int32_t curve);
/// The exact GELU, or with `isTanhForm` its usual approximation.
void gelu(Address piece, int32_t isTanhForm);
void reciprocal(Address piece);

// GroupNorm: moments.cpp. A plane's moments start as kMomentsBytes of zeros.

/// Adds the visible pixels to the moments. The others must be zero.
void gatherMoments(Address moments, Address piece, int32_t visiblePixels);
/// Spoils `more`.
void mergeMoments(Address moments, Address more);

/// Turns the moments of consecutive planes into each channel's group mean and variance.
void poolGroups(Address moments, int32_t channels, int32_t groupChannels);

/// Writes the AffineTable that normalises a pooled plane, and spoils that. `epsilon` is a float's
/// bits.
void normTable(Address table, Address pooled, Address normWeights, int32_t epsilon);

// The norm over each pixel's channels: pixel_norm.cpp. PixelMoments start as zeros.

/// Adds a piece to its pixels' moments, and leaves a copy of it at `kept`, which may be the piece.
void addPixelMoments(Address moments, Address kept, Address piece);
/// Replaces the moments by what normalizePixels takes. `share`, which is one over the number of
/// channels, and `epsilon` are floats' bits. Unless it `centers`, the means count as zero.
void pixelFactors(Address moments, int32_t share, int32_t epsilon, int32_t centers);
/// `factors` is laid out as an AffineTable, with a pixel in the place of each channel.
void normalizePixels(Address to, Address piece, Address factors);

// Softmax: softmax.cpp. Scores are pieces of fp32 sums. A SoftmaxState starts with references of
// kLowestScore and totals of zero.

void addScores(Address scores, Address bricks);
/// Sets the scores beyond the real channels to kLowestScore.
void hideScores(Address scores, int32_t channels);
/// Makes sure that no score of `pieces` pieces lies far above its reference. Where a reference must
/// rise, the totals and `sumPieces` pieces of sums, which may be none, shrink to match. A `sums` of
/// 0 marks a state's first scores, for which every reference rises.
void raiseReferences(Address state, Address scores, int32_t pieces, Address sums,
                     int32_t sumPieces);
/// Writes exp(score - reference) as a piece in bricks. It may overlap the scores unless it starts
/// after them.
void exponentiate(Address bricks, Address scores, Address state);
void addTotals(Address state, Address bricks);
/// Writes the reciprocal of each pixel's total for scalePixels, in as many bytes as sums take.
void invertTotals(Address factors, Address state);
void scalePixels(Address piece, Address factors);

} // namespace npuvae::core::kernels
