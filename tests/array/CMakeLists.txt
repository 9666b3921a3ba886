npuvae_test(array
  SOURCES cost_model_test.cpp cutting_test.cpp damage_test.cpp fold_upsampling_test.cpp
          kernel_sets_test.cpp op_cases_test.cpp random_decoder.cpp random_decoders_test.cpp
          random_tilings_test.cpp script_assembler_test.cpp set_up_scheduler_test.cpp
          several_runs_test.cpp
  LIBRARIES npuvae_array npuvae_compiler npuvae_cpu npuvae_dd_to_tile npuvae_device_compiler npuvae_sim
            npuvae_test_support npuvae_tile)
