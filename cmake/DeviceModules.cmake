# The runtime names no back end. Those that drive devices declare their modules
# here, so their folders are added before the runtime's.

# Makes `--device PREFIX:N` choose among the devices of the runtime module `name`.
function(rabbet_device_module name prefix)
  set_property(GLOBAL APPEND_STRING PROPERTY RABBET_DEVICE_MODULES
    "{\"${name}\", \"${prefix}\"},\n")
endfunction()

# Lets the sources of `target` include the rows so far as DeviceModules.inc.
function(rabbet_use_device_modules target)
  get_property(rows GLOBAL PROPERTY RABBET_DEVICE_MODULES)
  file(CONFIGURE OUTPUT DeviceModules.inc CONTENT "${rows}")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
