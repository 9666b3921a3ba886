npuvae_library(every_event
  SOURCES every_event.cpp
  PUBLIC npuvae_sim GTest::gtest)
target_compile_options(npuvae_every_event PRIVATE -O1)

npuvae_test(cycle_model
  SOURCES calibration_test.cpp design.cpp limits_test.cpp shortcuts_test.cpp
  LIBRARIES npuvae_every_event)

if(NPUVAE_BUILD_COMPILER)
  npuvae_test(compiled_programs
    SOURCES compiled_programs_test.cpp ../array/random_decoder.cpp
    LIBRARIES npuvae_compiler npuvae_every_event npuvae_test_support)
endif()
