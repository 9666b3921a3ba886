npuvae_compiler_library(fuzz_targets SOURCES targets.cpp import_model.cpp
  PRIVATE npuvae_checkpoint npuvae_compiler npuvae_cpu npuvae_diff npuvae_host_image npuvae_import
          npuvae_sim npuvae_tool_common npuvae_transforms npuvae_vae nlohmann_json::nlohmann_json)
# A definition of the target's own would not match the precompiled header.
set_source_files_properties(targets.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS NPUVAE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
npuvae_test(fuzz_findings SOURCES findings_test.cpp LIBRARIES npuvae_fuzz_targets)

# scripts/fuzz builds this.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE npuvae_fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
