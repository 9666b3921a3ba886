npuvae_library(ops
  SOURCES bfp16.cpp thread_pool.cpp
  PUBLIC fmt::fmt Threads::Threads)
