npuvae_test(cycle_model
  SOURCES calibration_test.cpp design.cpp limits_test.cpp
  LIBRARIES npuvae_sim)
