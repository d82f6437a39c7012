# For a wheel into which auditwheel will copy every library that the program needs.

# The shared libarchive needs libxml2, and that 30 MB of ICU. Of the static one only the formats in
# use are linked, and only their libraries stay.
find_library(STATIC_ARCHIVE libarchive.a REQUIRED)
set(libraries ${COMMAND_DEPS_STATIC_LIBRARIES})
list(REMOVE_ITEM libraries acl archive xml2)
set_target_properties(PkgConfig::COMMAND_DEPS PROPERTIES
                      INTERFACE_LINK_LIBRARIES "${STATIC_ARCHIVE};${libraries}"
                      INTERFACE_LINK_OPTIONS LINKER:--as-needed,--gc-sections)
target_sources(command PRIVATE ${CMAKE_CURRENT_LIST_DIR}/carry.c)

# Their licences, as Debian and Ubuntu keep them.
foreach(name libarchive-dev libbz2-dev libjansson-dev liblz4-dev liblzma-dev libprotobuf-c-dev
             libuv1-dev libzstd-dev nettle-dev)
  get_filename_component(licence /usr/share/doc/${name}/copyright REALPATH)
  string(REPLACE -dev .txt file ${name})
  install(FILES ${licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${file})
endforeach()
install(FILES /usr/share/common-licenses/GPL-3 /usr/share/common-licenses/LGPL-3
        DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
