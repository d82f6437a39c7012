file(GLOB pages CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/static/*)
embed_files(dashboard_files ${CMAKE_CURRENT_LIST_DIR}/static ${pages})
