# `tools/dev wheel` gives scikit-build-core this project in place of Rabbet's.
# It compiles nothing, and installs what the build in RABBET_BUILD_DIR has made.
cmake_minimum_required(VERSION 3.25)
project(RabbetWheel LANGUAGES NONE)

install(SCRIPT ${RABBET_BUILD_DIR}/cmake_install.cmake ALL_COMPONENTS)
