npuvae_test(cpu
  SOURCES cpu_backend_test.cpp plan_test.cpp
  LIBRARIES npuvae_cpu npuvae_test_support)
