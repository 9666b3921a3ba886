# Neither the compiler nor the op list's reader is linked: these tests write their own streams.
npuvae_test(sim
  SOURCES encodings_test.cpp host_access_test.cpp simulator_test.cpp
  LIBRARIES npuvae_sim)
