# Defines npuvae::npuvae. Its headers need no other package.
include("${CMAKE_CURRENT_LIST_DIR}/npuvaeTargets.cmake")
