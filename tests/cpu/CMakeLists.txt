npuvae_test(cpu
  SOURCES amx_test.cpp cpu_backend_test.cpp plan_test.cpp
  LIBRARIES npuvae_cpu npuvae_test_support)
