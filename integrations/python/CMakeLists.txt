# Lays the package out with links, as a wheel has it, so that PYTHONPATH=build/python imports it.
set(package ${PROJECT_BINARY_DIR}/python/npuvae)
file(MAKE_DIRECTORY ${package}/_prefix)

# A link that exists stays, since Python may be using it.
function(npuvae_link_into folder)
  foreach(target IN LISTS ARGN)
    cmake_path(GET target FILENAME name)
    if(NOT IS_SYMLINK ${folder}/${name})
      file(CREATE_LINK ${target} ${folder}/${name} SYMBOLIC)
    endif()
  endforeach()
endfunction()

file(GLOB files CONFIGURE_DEPENDS npuvae/*.py npuvae/py.typed)
npuvae_link_into(${package} ${files})
npuvae_link_into(${package}/_prefix ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
