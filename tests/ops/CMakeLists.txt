npuvae_test(ops
  SOURCES backend_check_test.cpp linear_attention_test.cpp memory_plan_test.cpp
          number_formats_test.cpp op_rules_test.cpp reference_test.cpp thread_pool_test.cpp
  LIBRARIES npuvae_test_support)
