# The dashboard's own files, the sample model, and two libraries from the system's packages.
find_file(CHART_JS chart.min.js NO_DEFAULT_PATH PATHS /usr/share/javascript/chart.js)
find_file(DAGRE_JS dagre.min.js NO_DEFAULT_PATH
          PATHS /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data)
if(NOT CHART_JS OR NOT DAGRE_JS)
  message(FATAL_ERROR "The dashboard needs Chart.js 3 and dagre. Install libjs-chart.js and "
                      "python3-xstatic-dagre, or set CHART_JS and DAGRE_JS to the paths of "
                      "chart.min.js and dagre.min.js.")
endif()

file(GLOB pages CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/static/*)
embed_files(server_lib dashboard_files ${CMAKE_CURRENT_LIST_DIR}/static ${pages} ${CHART_JS} ${DAGRE_JS}
            ${PROJECT_SOURCE_DIR}/examples/sample.onnx)
