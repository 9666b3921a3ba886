npuvae_library(support
  SOURCES environment.cpp finite.cpp huge_pages.cpp memory_plan.cpp thread_pool.cpp view.cpp
  PUBLIC fmt::fmt Threads::Threads)

npuvae_library(files
  SOURCES delta.cpp files.cpp foreign_files.cpp interruptions.cpp json.cpp mapped_file.cpp npy.cpp
          piped_input.cpp printable.cpp process.cpp safetensors.cpp text_lines.cpp
  PUBLIC npuvae_support nlohmann_json::nlohmann_json
  PRIVATE ZLIB::ZLIB ${NPUVAE_DEFLATE})
# Text is a small part of the work here, and the JSON library is slow to optimise.
target_compile_options(npuvae_files PRIVATE ${NPUVAE_LIGHT_OPTIMIZATION})
