/* Just enough of two file formats for the samples, in C that is also C++. */
#ifndef SAMPLE_FILES_H
#define SAMPLE_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Reads a version 1 .npy file of exactly `count` float32 values in C order. */
static inline bool readNpy(const char *path, float *values, size_t count) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return false;
  char start[10], header[1024];
  const bool read = fread(start, sizeof start, 1, file) == 1 &&
                    memcmp(start, "\x93NUMPY\1", 7) == 0 && fgets(header, sizeof header, file) &&
                    strstr(header, "'<f4'") && strstr(header, "'fortran_order': False") &&
                    fread(values, sizeof(float), count, file) == count && fgetc(file) == EOF;
  fclose(file);
  return read;
}

/* Writes three planes, with -1 as black and 1 as white, as a binary PPM picture. */
static inline bool writePpm(const char *path, const float *planes, int64_t width, int64_t height) {
  FILE *file = fopen(path, "wb");
  if (!file)
    return false;
  fprintf(file, "P6 %lld %lld 255\n", (long long)width, (long long)height);
  for (int64_t pixel = 0; pixel < width * height; ++pixel) {
    for (int channel = 0; channel < 3; ++channel) {
      const float level = planes[channel * width * height + pixel] * 127.5F + 128;
      fputc(level > 255 ? 255 : level > 0 ? (int)level : 0, file);
    }
  }
  const bool written = !ferror(file);
  return fclose(file) == 0 && written;
}

#endif
