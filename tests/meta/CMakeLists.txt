npuvae_test(meta
  SOURCES bundle_test.cpp op_list_meta_test.cpp shared_weights_test.cpp
  LIBRARIES npuvae_meta npuvae_test_support)
