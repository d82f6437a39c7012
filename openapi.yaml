# `python -m tests.docs.option_pages` writes the parts between Begin and End.
openapi: 3.1.0
info:
  title: onnxfuse
  version: 0.2.0
  summary: Fuses the operators of an ONNX model without loading its weights.
  description: >-
    Errors are RFC 9457 problem documents with a stable `code`. Any other path answers 404
    (`not_found`), and any other method 405 (`method_not_allowed`). Each GET route also takes HEAD.
  license: {name: MIT, identifier: MIT}
servers:
  - url: /
security:
  - {}
  - bearer: []

paths:
  /optimize:
    post:
      operationId: optimize
      summary: Optimize a model and answer with the result.
      description: >-
        Options may be in the query, in form fields or in the `options` object. Names ignore case,
        and a hyphen stands for an underscore. Closing the connection cancels the job.
      parameters:
        # Begin query, from the table of options.
        - {name: target, in: query, schema: {$ref: "#/components/schemas/Target"}}
        - {name: passes, in: query, schema: {$ref: "#/components/schemas/Passes"}}
        - {name: max_drift, in: query, schema: {$ref: "#/components/schemas/MaxDrift"}}
        - {name: drift, in: query, schema: {$ref: "#/components/schemas/Drift"}}
        - {name: plan, in: query, schema: {$ref: "#/components/schemas/Plan"}}
        - {name: assume, in: query, schema: {$ref: "#/components/schemas/Assume"}}
        - {name: external_data, in: query, schema: {$ref: "#/components/schemas/ExternalData"}}
        - {name: data_name, in: query, schema: {$ref: "#/components/schemas/DataName"}}
        - {name: folder, in: query, schema: {$ref: "#/components/schemas/Folder"}}
        - {name: require, in: query, schema: {$ref: "#/components/schemas/Require"}}
        - {name: runtime, in: query, schema: {$ref: "#/components/schemas/Runtime"}}
        - {name: opset, in: query, schema: {$ref: "#/components/schemas/Opset"}}
        - {name: outputs, in: query, schema: {$ref: "#/components/schemas/Outputs"}}
        - {name: token, in: query, schema: {$ref: "#/components/schemas/Token"}}
        - {name: shapes, in: query, schema: {$ref: "#/components/schemas/Shapes"}}
        - {name: float16_keep, in: query, schema: {$ref: "#/components/schemas/Float16Keep"}}
        - {name: float16_io, in: query, schema: {$ref: "#/components/schemas/Float16Io"}}
        - {name: samples, in: query, schema: {type: string, enum: ["generated"]}}
        - {name: quantize_keep, in: query, schema: {$ref: "#/components/schemas/QuantizeKeep"}}
        - {name: verify, in: query, schema: {$ref: "#/components/schemas/Verify"}}
        - {name: verify_tolerance, in: query, schema: {$ref: "#/components/schemas/VerifyTolerance"}}
        - {name: verify_timing, in: query, schema: {$ref: "#/components/schemas/VerifyTiming"}}
        - {name: model_url, in: query, schema: {$ref: "#/components/schemas/ModelUrl"}}
        - {name: callback_url, in: query, schema: {$ref: "#/components/schemas/CallbackUrl"}}
        # End query.
        - name: options
          in: query
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Options"}
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              additionalProperties: false
              properties:
                model:
                  description: >-
                    A model, or a tar or zip of a folder. Several parts, each named by its path, are
                    a folder too.
                  $ref: "#/components/schemas/File"
                data:
                  description: The model's external data files, or a folder's other files.
                  type: array
                  items: {$ref: "#/components/schemas/File"}
                # Begin form, from the table of options.
                target: {$ref: "#/components/schemas/Target"}
                passes: {$ref: "#/components/schemas/Passes"}
                max_drift: {$ref: "#/components/schemas/MaxDrift"}
                drift: {$ref: "#/components/schemas/Drift"}
                plan: {$ref: "#/components/schemas/Plan"}
                assume: {$ref: "#/components/schemas/Assume"}
                external_data: {$ref: "#/components/schemas/ExternalData"}
                data_name: {$ref: "#/components/schemas/DataName"}
                folder: {$ref: "#/components/schemas/Folder"}
                require: {$ref: "#/components/schemas/Require"}
                runtime: {$ref: "#/components/schemas/Runtime"}
                opset: {$ref: "#/components/schemas/Opset"}
                outputs: {$ref: "#/components/schemas/Outputs"}
                token: {$ref: "#/components/schemas/Token"}
                shapes: {$ref: "#/components/schemas/Shapes"}
                float16_keep: {$ref: "#/components/schemas/Float16Keep"}
                float16_io: {$ref: "#/components/schemas/Float16Io"}
                samples: {$ref: "#/components/schemas/Samples"}
                quantize_keep: {$ref: "#/components/schemas/QuantizeKeep"}
                verify: {$ref: "#/components/schemas/Verify"}
                verify_inputs: {$ref: "#/components/schemas/VerifyInputs"}
                verify_tolerance: {$ref: "#/components/schemas/VerifyTolerance"}
                verify_timing: {$ref: "#/components/schemas/VerifyTiming"}
                model_url: {$ref: "#/components/schemas/ModelUrl"}
                callback_url: {$ref: "#/components/schemas/CallbackUrl"}
                # End form.
                options: {$ref: "#/components/schemas/Options"}
          application/octet-stream:
            schema: {$ref: "#/components/schemas/File"}
          application/x-tar:
            schema: {$ref: "#/components/schemas/File"}
          application/zip:
            schema: {$ref: "#/components/schemas/File"}
      responses:
        "200":
          description: >-
            The optimized model, or the report if `Accept` prefers `application/json`. A result with
            a data file, or a preference for `application/x-tar`, gives a tar of `model.onnx`, its
            data and `report.json`. An archive with several models, or the option `folder`, gives a
            tar of the whole folder and `report.json`.
          headers:
            X-Verification: {$ref: "#/components/headers/Verification"}
            X-Fusion-Counts:
              description: The report's `counters`.
              required: true
              content:
                application/json:
                  schema: {$ref: "#/components/schemas/Counts"}
            X-Job-Id: {$ref: "#/components/headers/JobId"}
          content:
            application/octet-stream:
              schema: {$ref: "#/components/schemas/File"}
            application/x-tar:
              schema: {$ref: "#/components/schemas/File"}
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        "400":
          $ref: "#/components/responses/Problem"
          description: "`invalid_option` or `invalid_request`: the options or the body are malformed."
        "406":
          $ref: "#/components/responses/Problem"
          description: "`not_acceptable`: `Accept` allows neither the model nor the report."
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "429": {$ref: "#/components/responses/Busy"}
        "413":
          $ref: "#/components/responses/Problem"
          description: "`limit_exceeded`: the request or the model is past a limit."
        "422":
          $ref: "#/components/responses/Problem"
          description: >-
            `not_onnx`, `invalid_model` or `missing_data`: the model cannot be read.
            `cannot_convert`: it cannot be raised to `opset`.
            `requirement_unmet`: a pass in `require` fell short.
            `verification_failed`: the result differs from the original.
        "502":
          $ref: "#/components/responses/Problem"
          description: "`upstream_error` or `upstream_unavailable`: `model_url` cannot be fetched."
        "500":
          $ref: "#/components/responses/Problem"
          description: "`io_error` or `internal_error`: the service failed."
        "501": {$ref: "#/components/responses/NoVerifier"}
        "503":
          $ref: "#/components/responses/Problem"
          description: "`cancelled`: the client hung up. `shutting_down`: the service is draining."
        "507":
          $ref: "#/components/responses/Problem"
          description: "`no_space`: the data directory is full."

  /jobs:
    post:
      operationId: submitJob
      summary: Store a model to be optimized, and answer before it has run.
      description: The request is that of `/optimize`. A fault of the model fails the job later.
      parameters:
        - name: Idempotency-Key
          in: header
          description: While a job has this key, the same request answers with it and adds none.
          schema: {type: string, pattern: "^[!-~]([ -~]{0,253}[!-~])?$"}
        # Begin query, from the table of options.
        - {name: target, in: query, schema: {$ref: "#/components/schemas/Target"}}
        - {name: passes, in: query, schema: {$ref: "#/components/schemas/Passes"}}
        - {name: max_drift, in: query, schema: {$ref: "#/components/schemas/MaxDrift"}}
        - {name: drift, in: query, schema: {$ref: "#/components/schemas/Drift"}}
        - {name: plan, in: query, schema: {$ref: "#/components/schemas/Plan"}}
        - {name: assume, in: query, schema: {$ref: "#/components/schemas/Assume"}}
        - {name: external_data, in: query, schema: {$ref: "#/components/schemas/ExternalData"}}
        - {name: data_name, in: query, schema: {$ref: "#/components/schemas/DataName"}}
        - {name: folder, in: query, schema: {$ref: "#/components/schemas/Folder"}}
        - {name: require, in: query, schema: {$ref: "#/components/schemas/Require"}}
        - {name: runtime, in: query, schema: {$ref: "#/components/schemas/Runtime"}}
        - {name: opset, in: query, schema: {$ref: "#/components/schemas/Opset"}}
        - {name: outputs, in: query, schema: {$ref: "#/components/schemas/Outputs"}}
        - {name: token, in: query, schema: {$ref: "#/components/schemas/Token"}}
        - {name: shapes, in: query, schema: {$ref: "#/components/schemas/Shapes"}}
        - {name: float16_keep, in: query, schema: {$ref: "#/components/schemas/Float16Keep"}}
        - {name: float16_io, in: query, schema: {$ref: "#/components/schemas/Float16Io"}}
        - {name: samples, in: query, schema: {type: string, enum: ["generated"]}}
        - {name: quantize_keep, in: query, schema: {$ref: "#/components/schemas/QuantizeKeep"}}
        - {name: verify, in: query, schema: {$ref: "#/components/schemas/Verify"}}
        - {name: verify_tolerance, in: query, schema: {$ref: "#/components/schemas/VerifyTolerance"}}
        - {name: verify_timing, in: query, schema: {$ref: "#/components/schemas/VerifyTiming"}}
        - {name: model_url, in: query, schema: {$ref: "#/components/schemas/ModelUrl"}}
        - {name: callback_url, in: query, schema: {$ref: "#/components/schemas/CallbackUrl"}}
        # End query.
        - name: options
          in: query
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Options"}
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              additionalProperties: false
              properties:
                model:
                  description: >-
                    A model, or a tar or zip of a folder. Several parts, each named by its path, are
                    a folder too.
                  $ref: "#/components/schemas/File"
                data:
                  description: The model's external data files, or a folder's other files.
                  type: array
                  items: {$ref: "#/components/schemas/File"}
                # Begin form, from the table of options.
                target: {$ref: "#/components/schemas/Target"}
                passes: {$ref: "#/components/schemas/Passes"}
                max_drift: {$ref: "#/components/schemas/MaxDrift"}
                drift: {$ref: "#/components/schemas/Drift"}
                plan: {$ref: "#/components/schemas/Plan"}
                assume: {$ref: "#/components/schemas/Assume"}
                external_data: {$ref: "#/components/schemas/ExternalData"}
                data_name: {$ref: "#/components/schemas/DataName"}
                folder: {$ref: "#/components/schemas/Folder"}
                require: {$ref: "#/components/schemas/Require"}
                runtime: {$ref: "#/components/schemas/Runtime"}
                opset: {$ref: "#/components/schemas/Opset"}
                outputs: {$ref: "#/components/schemas/Outputs"}
                token: {$ref: "#/components/schemas/Token"}
                shapes: {$ref: "#/components/schemas/Shapes"}
                float16_keep: {$ref: "#/components/schemas/Float16Keep"}
                float16_io: {$ref: "#/components/schemas/Float16Io"}
                samples: {$ref: "#/components/schemas/Samples"}
                quantize_keep: {$ref: "#/components/schemas/QuantizeKeep"}
                verify: {$ref: "#/components/schemas/Verify"}
                verify_inputs: {$ref: "#/components/schemas/VerifyInputs"}
                verify_tolerance: {$ref: "#/components/schemas/VerifyTolerance"}
                verify_timing: {$ref: "#/components/schemas/VerifyTiming"}
                model_url: {$ref: "#/components/schemas/ModelUrl"}
                callback_url: {$ref: "#/components/schemas/CallbackUrl"}
                # End form.
                options: {$ref: "#/components/schemas/Options"}
          application/octet-stream:
            schema: {$ref: "#/components/schemas/File"}
          application/x-tar:
            schema: {$ref: "#/components/schemas/File"}
          application/zip:
            schema: {$ref: "#/components/schemas/File"}
      responses:
        "202":
          description: The job is on disk, and survives a crash.
          headers:
            Location: {required: true, schema: {type: string}}
            X-Job-Id: {$ref: "#/components/headers/JobId"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "400":
          $ref: "#/components/responses/Problem"
          description: "`invalid_option` or `invalid_request`: the options or the body are malformed."
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413":
          $ref: "#/components/responses/Problem"
          description: "`limit_exceeded`: the request is past a limit."
        "422":
          $ref: "#/components/responses/Problem"
          description: "`key_reused`: another request had this key. `not_onnx`: the body is no model."
        "429": {$ref: "#/components/responses/Busy"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}
        "501": {$ref: "#/components/responses/NoVerifier"}
        "503":
          $ref: "#/components/responses/Problem"
          description: "`shutting_down`: the service is draining."
        "507":
          $ref: "#/components/responses/Problem"
          description: "`no_space`: the data directory is full, and nothing was stored."
    get:
      operationId: listJobs
      summary: List jobs, newest first.
      description: A job's `error` has only `code` and `detail` here. `/jobs/{id}` has the rest.
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/JobState"}}
        - {name: source, in: query, schema: {$ref: "#/components/schemas/JobSource"}}
        - name: search
          in: query
          description: >
            A part of the name, whatever the case of its ASCII letters, or the start of the id.
            A page then looks at 1,000 jobs, so it may be short or empty and still have a `next`.
          schema: {type: string, minLength: 1, maxLength: 255}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
        - name: cursor
          in: query
          description: The `next` of the page before.
          schema: {type: string, pattern: "^[0-9]{1,18}$"}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [jobs, next]
                additionalProperties: false
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
                  next: {type: [string, "null"], description: Null on the last page.}
        "400":
          $ref: "#/components/responses/Problem"
          description: "`invalid_request`: a parameter is unknown or malformed."
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}

  /jobs/{id}:
    parameters:
      - {$ref: "#/components/parameters/JobId"}
    get:
      operationId: getJob
      summary: Get a job's state.
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchJob"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}
    delete:
      operationId: deleteJob
      summary: Cancel a job that has not ended, or remove one that has.
      responses:
        "200":
          description: The job is cancelled, unless it ended at that very moment. It is still listed.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "204":
          description: The job and its files are removed.
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchJob"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}
        "503":
          $ref: "#/components/responses/Problem"
          description: "`shutting_down`: the service is draining."
        "507":
          $ref: "#/components/responses/Problem"
          description: "`no_space`: the data directory is full."

  /jobs/{id}/model:
    parameters:
      - {$ref: "#/components/parameters/JobId"}
    get:
      operationId: getJobModel
      summary: Download the result, which is a tar if it has a data file or is a folder.
      parameters:
        - name: Range
          in: header
          description: One range of bytes. Anything else is ignored.
          schema: {type: string, examples: ["bytes=100-"]}
        - {name: If-Range, in: header, schema: {type: string}}
      responses:
        "200":
          description: The whole result.
          headers:
            ETag: {required: true, schema: {type: string}}
            X-Verification: {$ref: "#/components/headers/Verification"}
            X-Fusion-Counts:
              description: The report's `counters`.
              required: true
              content:
                application/json:
                  schema: {$ref: "#/components/schemas/Counts"}
          content:
            application/octet-stream:
              schema: {$ref: "#/components/schemas/File"}
            application/x-tar:
              schema: {$ref: "#/components/schemas/File"}
        "206":
          description: The range.
          headers:
            Content-Range: {required: true, schema: {type: string}}
          content:
            application/octet-stream:
              schema: {$ref: "#/components/schemas/File"}
            application/x-tar:
              schema: {$ref: "#/components/schemas/File"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchJob"}
        "409": {$ref: "#/components/responses/NoResult"}
        "416":
          $ref: "#/components/responses/Problem"
          description: "`range_not_satisfiable`: the range starts past the end."
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}

  /jobs/{id}/report:
    parameters:
      - {$ref: "#/components/parameters/JobId"}
    get:
      operationId: getJobReport
      summary: Get the report, which a job that failed its `require` or `verify` has too.
      responses:
        "200":
          description: The report.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchJob"}
        "409": {$ref: "#/components/responses/NoResult"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}

  /jobs/{id}/block:
    parameters:
      - {$ref: "#/components/parameters/JobId"}
    get:
      operationId: getJobBlock
      summary: Get one block that the model repeats, before and after, for drawing.
      responses:
        "200":
          description: The block, or a small model whole if it repeats nothing.
          content:
            application/json:
              schema:
                type: object
                required: [repeats, before, after]
                additionalProperties: false
                properties:
                  repeats: {type: integer, minimum: 1}
                  before: {$ref: "#/components/schemas/Drawing"}
                  after: {$ref: "#/components/schemas/Drawing"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          $ref: "#/components/responses/Problem"
          description: "`not_found`: there is no such job. `no_result`: it has nothing to draw."
        "409": {$ref: "#/components/responses/NoResult"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}

  /jobs/{id}/events:
    parameters:
      - {$ref: "#/components/parameters/JobId"}
    get:
      operationId: watchJob
      summary: Follow a job as server-sent events, until it ends or the service stops.
      responses:
        "200":
          description: >-
            `state` events carry the job, starting with its present state. `progress` events carry
            `step`, `done` and `total`. A step is `read`, `scales`, `weights` or `write`, counted in bytes; a
            pass, counted in passes; `samples`, counted in runs and answers once they are planned;
            `tune`, counted in thousandths once the search has begun;
            or `fetch`, `verify` or `publish`, whose `total` is 0.
          content:
            text/event-stream: {}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchJob"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}

  /inspect:
    post:
      operationId: inspect
      summary: Describe a model's interface, operators and sizes.
      description: No weight is read, and external data files need not be sent. It takes no options.
      parameters:
        # Every route takes it. Without an optional parameter here, openapi-python-client lacks an import.
        - name: X-Request-Id
          in: header
          description: Names the request in the log.
          schema: {type: string}
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [model]
              additionalProperties: false
              properties:
                model: {$ref: "#/components/schemas/File"}
                data:
                  description: The model's external data files, or a folder's other files.
                  type: array
                  items: {$ref: "#/components/schemas/File"}
          application/octet-stream:
            schema: {$ref: "#/components/schemas/File"}
          application/x-tar:
            schema: {$ref: "#/components/schemas/File"}
          application/zip:
            schema: {$ref: "#/components/schemas/File"}
      responses:
        "200":
          description: What the model holds.
          headers:
            X-Job-Id: {$ref: "#/components/headers/JobId"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Inspection"}
        "400":
          $ref: "#/components/responses/Problem"
          description: "`invalid_option` or `invalid_request`: an option, or a malformed body."
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "429": {$ref: "#/components/responses/Busy"}
        "413":
          $ref: "#/components/responses/Problem"
          description: "`limit_exceeded`: the request or the model is past a limit."
        "422":
          $ref: "#/components/responses/Problem"
          description: "`not_onnx` or `invalid_model`: the model cannot be read."
        "500":
          $ref: "#/components/responses/Problem"
          description: "`io_error` or `internal_error`: the service failed."
        "503":
          $ref: "#/components/responses/Problem"
          description: "`cancelled`: the client hung up. `shutting_down`: the service is draining."
        "507":
          $ref: "#/components/responses/Problem"
          description: "`no_space`: the data directory is full."

  /passes:
    get:
      operationId: listPasses
      summary: List the targets, the passes in the order in which they run, the presets and the options.
      responses:
        "200":
          description: The catalogue.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Catalogue"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /healthz:
    get:
      operationId: checkHealth
      summary: Say that the service is alive. It does not wait for a worker.
      responses:
        "200":
          description: The service is alive.
          content:
            application/json:
              schema:
                type: object
                required: [status, version]
                additionalProperties: false
                properties:
                  status: {const: ok}
                  version: {type: string}
        "403": {$ref: "#/components/responses/Forbidden"}

  /readyz:
    get:
      operationId: checkReadiness
      summary: Say whether the service takes jobs. It needs no token.
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                additionalProperties: false
                properties:
                  status: {const: ready}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503":
          $ref: "#/components/responses/Problem"
          description: "`shutting_down` or `not_ready`: it is draining, or could store no job."

  /metrics:
    get:
      operationId: getMetrics
      summary: Get the metrics in Prometheus's text form.
      responses:
        "200":
          description: The metrics.
          content:
            text/plain: {}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /stats:
    get:
      operationId: getStats
      summary: Get totals as JSON.
      responses:
        "200":
          description: "`jobs` counts what is stored. The rest counts from the start of the process."
          content:
            application/json:
              schema:
                type: object
                required: [version, uptime_s, workers, requests, jobs, bytes, fusions, declines]
                properties:
                  version: {type: string}
                  uptime_s: {type: number, minimum: 0}
                  workers: {$ref: "#/components/schemas/Count"}
                  requests: {$ref: "#/components/schemas/Counts"}
                  jobs: {$ref: "#/components/schemas/Counts"}
                  bytes: {$ref: "#/components/schemas/Counts"}
                  fusions: {$ref: "#/components/schemas/Counts"}
                  declines: {$ref: "#/components/schemas/Counts"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/StoreAway"}

  /hooks/mlflow:
    post:
      operationId: takeMlflowEvent
      summary: Take an event from MLflow, signed in `X-MLflow-Signature`.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        "200": {$ref: "#/components/responses/Event"}
        "202": {$ref: "#/components/responses/Event"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404":
          $ref: "#/components/responses/Problem"
          description: "`not_found`: the hook has no secret, so it is off."
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/Problem"}
        "429": {$ref: "#/components/responses/Busy"}
        "500": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Problem"}
        "507": {$ref: "#/components/responses/Problem"}

  /hooks/huggingface:
    post:
      operationId: takeHuggingFaceEvent
      summary: Take an event from the Hugging Face hub, with the secret in `X-Webhook-Secret`.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        "200": {$ref: "#/components/responses/Event"}
        "202": {$ref: "#/components/responses/Event"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404":
          $ref: "#/components/responses/Problem"
          description: "`not_found`: the hook has no secret, so it is off."
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/Problem"}
        "429": {$ref: "#/components/responses/Busy"}
        "500": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Problem"}
        "507": {$ref: "#/components/responses/Problem"}

  /hooks/s3:
    post:
      operationId: takeS3Event
      summary: Take an event from S3 or MinIO, with the secret as a bearer token.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        "200": {$ref: "#/components/responses/Event"}
        "202": {$ref: "#/components/responses/Event"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404":
          $ref: "#/components/responses/Problem"
          description: "`not_found`: the hook has no secret, so it is off."
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/Problem"}
        "429": {$ref: "#/components/responses/Busy"}
        "500": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Problem"}
        "507": {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      operationId: getContract
      summary: Get this document.
      responses:
        "200":
          description: This document.
          content:
            application/yaml: {}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /:
    get:
      operationId: getDashboard
      summary: Get the dashboard's page.
      security: []
      responses:
        "200":
          description: The page.
          content:
            text/html: {}
        "304": {description: It has not changed.}
        "403": {$ref: "#/components/responses/Forbidden"}

  /static/{file}:
    get:
      operationId: getDashboardFile
      summary: Get one of the dashboard's files. Their names may change between releases.
      security: []
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The file.
          content:
            "*/*": {}
        "304": {description: It has not changed.}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          $ref: "#/components/responses/Problem"
          description: "`not_found`: there is no such file."

components:
  securitySchemes:
    bearer:
      description: Needed once the service has a token. GET needs the read scope, the rest write.
      type: http
      scheme: bearer

  parameters:
    JobId: {name: id, in: path, required: true, schema: {type: string, pattern: "^[0-9a-f]{32}$"}}

  headers:
    Verification:
      description: The verdict, if the job was asked to verify.
      schema: {type: string, enum: [verified, not_verified]}
    JobId:
      description: Names the job under `/jobs` and in the log, once the request has one.
      schema: {type: string, pattern: "^[0-9a-f]{32}$"}

  responses:
    Event:
      description: The event's jobs are stored (202), or it calls for none (200).
      content:
        application/json:
          schema:
            type: object
            required: [jobs, ignored]
            additionalProperties: false
            properties:
              jobs: {type: array, items: {type: string}}
              ignored: {type: array, items: {type: string}, description: Reasons.}
    Unauthorized:
      description: "`unauthorized`: the token is missing or unknown."
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    Forbidden:
      description: "`forbidden`: the token lacks the scope, or the Host or Origin is foreign."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    NoSuchJob:
      description: "`not_found`: the job is unknown, removed or expired."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    NoResult:
      description: "`not_finished`: ask again later. `no_result`: the job ended without this."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    StoreAway:
      description: "`upstream_unavailable`: the replicas' database or bucket does not answer."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    NoVerifier:
      description: "`verifier_unavailable`: `verify` was asked for, and `verify_python` does not work."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    TooSlow:
      description: "`too_slow`: the body arrives below the least rate."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    Busy:
      description: "`busy`: the queue is full."
      headers:
        Retry-After: {required: true, schema: {type: integer, minimum: 1}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

    Problem:
      description: The job was refused or failed.
      headers:
        X-Job-Id: {$ref: "#/components/headers/JobId"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    File:
      type: string
      format: binary
      contentMediaType: application/octet-stream

    # Begin schemas, from the table of options.
    Target:
      description: >-
        Where the model runs: cpu (default), cuda, rocm or onnx. `onnx` is for any runtime, with
        standard operators only. The others are providers of ONNX Runtime.
      type: "string"
      enum: ["cpu", "cuda", "rocm", "onnx"]

    Passes:
      description: >-
        The passes or presets to run. `default` stands for the target's default set, `-name` removes
        a pass, and `[]` runs none. Write a comma list or a JSON array.
      type: "string"
      minLength: 1
      examples: ["default,-gelu"]

    MaxDrift:
      description: >-
        Search for the fastest result within this drift: 0 to 100. The search may use every
        quantizing pass that `passes` does not subtract, and 0 allows exact choices only. It
        measures on `samples`, and takes minutes.
      type: "number"
      minimum: 0.0
      maximum: 100.0
      examples: [0.001]

    Drift:
      description: >-
        What max_drift limits: relative (default), cosine or kl. `cosine` suits embeddings, and `kl`
        logits.
      type: "string"
      enum: ["relative", "cosine", "kl"]

    Plan:
      description: >-
        A candidate from a report's tuning, to make with no search. It stands in for `passes`. Send
        the search's other options again, and its `samples` if the plan says `calibrated`.
      type: "string"
      minLength: 1
      examples: ["default,-unpad"]

    Assume:
      description: >-
        Promises about the inputs: right_padding, batch_1, padding_unread. They allow faster
        operators. Write a comma list or a JSON array.
      type: "string"
      minLength: 1
      examples: ["right_padding,batch_1"]

    ExternalData:
      description: >-
        Where the weights go: auto (default), always or keep. `auto` gives one file below 2 GiB, and
        a data file from there on. `keep` refers to the input's data files, which need not be at
        hand.
      type: "string"
      enum: ["auto", "always", "keep"]

    DataName:
      description: >-
        What the result calls its data file. A `*` stands for the model's file name.
      type: "string"
      minLength: 1
      examples: ["*_data"]

    Folder:
      description: >-
        Give back the whole folder, even if it has only one model. A folder with several always
        comes back whole, and so does one on the command line.
      type: "boolean"

    Require:
      description: >-
        Selected passes that must succeed. The job fails if one of them declines anything, or leaves
        none of its operators. Write a comma list or a JSON array.
      type: "string"
      minLength: 1
      examples: ["gelu,layer_norm"]

    Runtime:
      description: >-
        The oldest ONNX Runtime that must run the result: 1.17 (default) or later. A later one
        allows faster forms. `1.22` is 1.22.0.
      type: "string"
      pattern: "^\\s*[vV]?[0-9]+\\.[0-9]+(\\.[0-9]+)?\\s*$"
      examples: ["1.22"]

    Opset:
      description: >-
        First raise the model to this opset: 11 to 23.
      type: "integer"
      minimum: 11
      maximum: 23

    Outputs:
      description: >-
        The outputs to keep. The others go, with all that only they need. Every input stays. Write a
        comma list or a JSON array.
      type: "string"
      minLength: 1
      examples: ["logits"]

    Token:
      description: >-
        The one token that outputs keep: first or last. Each `[batch, sequence, width]` output keeps
        that column alone, with length 1, so pad on the left for `last`. Caches stay whole.
      type: "string"
      enum: ["first", "last"]

    Shapes:
      description: >-
        Sizes to fix, by a dim's name or an input's. An input takes all of its sizes, as in
        `pixels=1x3x224x224`. Write a comma list, a JSON array or a JSON object.
      type: "string"
      minLength: 1
      examples: ["batch=1,sequence=128"]

    Float16Keep:
      description: >-
        Operator types or node names that stay in float32. `*` stands for any text. It needs the
        pass `float16`. Write a comma list or a JSON array.
      type: "string"
      minLength: 1
      examples: ["Softmax,/head/Gemm"]

    Float16Io:
      description: >-
        Make the float inputs and outputs float16 too. That includes caches, so a decoder converts
        nothing between its steps. It needs the pass `float16`.
      type: "boolean"

    Samples:
      description: >-
        An .npz file of real inputs, or the word generated. The model runs on them in ONNX Runtime,
        so that fewer bits lose less. It needs the pass `int8`, `int8_weights`, `int4_weights`,
        `int8_static` or `float16`, or else `max_drift`.
      $ref: "#/components/schemas/File"

    QuantizeKeep:
      description: >-
        Operator types or node names that are not quantized. `*` stands for any text. It needs the
        pass `int8`, `int8_weights`, `int4_weights` or `int8_static`, or else `max_drift`. Write a
        comma list or a JSON array.
      type: "string"
      minLength: 1
      examples: ["Gather,*/lm_head/*"]

    Verify:
      description: >-
        Run both models in ONNX Runtime, and fail if they differ.
      type: "boolean"

    VerifyInputs:
      description: >-
        An .npz file of inputs, in place of generated ones. It turns `verify` on.
      $ref: "#/components/schemas/File"

    VerifyTolerance:
      description: >-
        The relative error allowed, or after quantizing the drift: above 0, at most 1. The error is
        relative to an output's largest value: by default 1e-4, or 1e-2 after a lossy pass or with
        16-bit floats. A quantized result is judged by its relative drift: by default 0.1 with 8-bit
        weights, 0.25 with 8-bit activations too, and 0.5 with 4-bit weights. It turns `verify` on.
      type: "number"
      exclusiveMinimum: 0.0
      maximum: 1.0

    VerifyTiming:
      description: >-
        Also time both models, with the runtime's optimizations on. It turns `verify` on.
      type: "boolean"

    ModelUrl:
      description: >-
        Where to fetch the model, in place of an upload. An http or https URL whose origin is in
        `allowed_origins`.
      type: "string"
      minLength: 1

    CallbackUrl:
      description: >-
        Where to report the job's end. An http or https URL whose origin is in `allowed_origins`.
      type: "string"
      minLength: 1

    # End schemas.

    Options:
      type: object
      additionalProperties: false
      properties:
        # Begin object, from the table of options.
        target: {$ref: "#/components/schemas/Target"}
        passes:
          oneOf:
            - {$ref: "#/components/schemas/Passes"}
            - {type: array, items: {type: string}}
        max_drift: {$ref: "#/components/schemas/MaxDrift"}
        drift: {$ref: "#/components/schemas/Drift"}
        plan: {$ref: "#/components/schemas/Plan"}
        assume:
          oneOf:
            - {$ref: "#/components/schemas/Assume"}
            - {type: array, items: {type: string, enum: ["right_padding", "batch_1", "padding_unread"]}}
        external_data: {$ref: "#/components/schemas/ExternalData"}
        data_name: {$ref: "#/components/schemas/DataName"}
        folder: {$ref: "#/components/schemas/Folder"}
        require:
          oneOf:
            - {$ref: "#/components/schemas/Require"}
            - {type: array, items: {type: string}}
        runtime: {$ref: "#/components/schemas/Runtime"}
        opset: {$ref: "#/components/schemas/Opset"}
        outputs:
          oneOf:
            - {$ref: "#/components/schemas/Outputs"}
            - {type: array, items: {type: string}}
        token: {$ref: "#/components/schemas/Token"}
        shapes:
          oneOf:
            - {$ref: "#/components/schemas/Shapes"}
            - {type: array, items: {type: string}}
            - type: object
              additionalProperties:
                oneOf: [{type: [integer, string]}, {type: array, items: {}}]
        float16_keep:
          oneOf:
            - {$ref: "#/components/schemas/Float16Keep"}
            - {type: array, items: {type: string}}
        float16_io: {$ref: "#/components/schemas/Float16Io"}
        samples:
          description: A job shows `given` for a file. A request cannot say that.
          enum: ["generated", "given"]
        quantize_keep:
          oneOf:
            - {$ref: "#/components/schemas/QuantizeKeep"}
            - {type: array, items: {type: string}}
        verify: {$ref: "#/components/schemas/Verify"}
        verify_tolerance: {$ref: "#/components/schemas/VerifyTolerance"}
        verify_timing: {$ref: "#/components/schemas/VerifyTiming"}
        model_url: {$ref: "#/components/schemas/ModelUrl"}
        callback_url: {$ref: "#/components/schemas/CallbackUrl"}
        # End object.

    Count: {type: integer, minimum: 0}

    Counts:
      type: object
      additionalProperties: {type: integer, minimum: 0}

    Change:
      type: object
      required: [before, after]
      additionalProperties: false
      properties:
        before: {type: integer, minimum: 0}
        after: {type: integer, minimum: 0}

    Decline:
      description: A near miss that is still unfused at the end.
      type: object
      required: [pass, node, code, message]
      additionalProperties: false
      properties:
        pass: {type: string}
        node:
          description: The node's name, else its first output's. Empty if the whole pass is meant.
          type: string
        code:
          type: string
          enum:
            - constant
            - shape
            - type
            - layout
            - shared_value
            - unexpected_op
            - target
            - needs_assumption
            - data_not_sent
            - no_gain
            - kept
            - unseen
        message: {type: string}
        model: {$ref: "#/components/schemas/ModelPath"}

    ModelPath:
      description: In a folder's totals and refusals, the path of the model that is meant.
      type: string

    Verification:
      type: object
      required: [verdict, reason, tolerance, runtime, provider, inputs, sets, timing, pass]
      additionalProperties: false
      properties:
        verdict: {type: string, enum: [verified, mismatch, not_verified]}
        model: {$ref: "#/components/schemas/ModelPath"}
        reason:
          description: Null if verified, unless the rounding of activations had to be taken out.
          type: [string, "null"]
        tolerance: {type: number}
        judged_by:
          description: >
            What `tolerance` limits: each output's largest `error`, or the relative `drift` of a
            quantized result. Reports stored by 0.1.0 lack this and `drift`.
          enum: [error, drift]
        drift:
          description: >
            How far a lossy result's outputs are from the original's, over real tokens and without
            caches; of several outputs, the largest. Null if it was not measured.
          type: [object, "null"]
          required: [cosine, kl, relative]
          additionalProperties: false
          properties:
            cosine: {type: number, description: The mean of 1 - cosine along the last axis.}
            kl:
              description: The mean KL divergence of the softmax along the last axis, in nats.
              type: number
            relative:
              description: The norm of the difference over the norm of the original.
              type: number
        runtime: {type: string, description: The version of ONNX Runtime.}
        provider: {type: [string, "null"]}
        inputs: {type: string, enum: [generated, given]}
        sets:
          type: array
          items:
            type: object
            required: [name, skipped, outputs]
            additionalProperties: false
            properties:
              name: {type: string}
              skipped: {type: [string, "null"], description: Why the original did not run on it.}
              outputs:
                type: array
                items:
                  type: object
                  required: [name, error, ok, note]
                  additionalProperties: false
                  properties:
                    name: {type: string}
                    error:
                      description: >
                        Relative to the output's largest value, or the relative drift on this set
                        if that is judged. Null if it has no measure.
                      type: [number, "null"]
                    ok: {type: boolean}
                    note: {type: [string, "null"]}
        timing:
          type: [object, "null"]
          required: [original_ms, result_ms, speedup]
          additionalProperties: false
          properties:
            original_ms: {type: number}
            result_ms: {type: number}
            speedup: {type: number}
            spread: {$ref: "#/components/schemas/Spread"}
            workload: {type: string, description: "In words. Reports stored by 0.1.0 lack it, and what follows."}
            shapes: {$ref: "#/components/schemas/InputShapes"}
            threads: {type: integer}
            processor: {type: string}
            operators:
              description: >
                The 64 operators that take longest, as the runtime runs them after its own
                rewrites. Its profiler's shares are scaled to the times above. Null if it failed.
              type: [array, "null"]
              items:
                type: object
                required: [op, original_ms, result_ms]
                additionalProperties: false
                properties:
                  op: {type: string}
                  original_ms: {type: number}
                  result_ms: {type: number}
        pass:
          description: The first pass that causes a mismatch, or `opset`. Null if none is known.
          type: [string, "null"]

    Spread:
      description: Half the width of a speed-up's 95% confidence interval.
      type: [number, "null"]

    InputShapes:
      description: Of the first eight inputs of a typical run.
      type: object
      additionalProperties: {type: array, items: {type: integer}}

    Precision:
      enum: [float, int8, int8_per_tensor, int8_weights, int4_weights, int8_static]

    Candidate:
      description: Its figures are null if it was not measured.
      type: object
      required:
        [summary, plan, precisions, speedup, spread, drift, relative_drift, bytes, runtime, fits,
         reason, chosen]
      additionalProperties: false
      properties:
        summary: {type: string, description: For people. Its wording may change.}
        plan: {type: string, description: "Sent as the option `plan`, it makes this candidate."}
        precisions:
          description: The number of sites in each.
          type: object
          propertyNames: {$ref: "#/components/schemas/Precision"}
          additionalProperties: {type: integer}
        speedup: {type: [number, "null"]}
        spread: {$ref: "#/components/schemas/Spread"}
        drift: {type: [number, "null"], description: "In the job's measure, on the held-out samples."}
        relative_drift: {type: [number, "null"]}
        bytes: {type: [integer, "null"]}
        runtime: {type: [string, "null"], description: The oldest release that runs it.}
        fits: {type: boolean}
        reason: {type: [string, "null"], description: "Why it does not fit, or was dropped."}
        chosen: {type: boolean}

    Tuning:
      description: What a search within `max_drift` has measured.
      type: object
      required: [max_drift, measure, samples, timing, notes, candidates, is_complete, seconds, sites]
      additionalProperties: false
      properties:
        max_drift: {type: number}
        measure: {enum: [relative, cosine, kl]}
        samples:
          type: object
          required: [source, are_real, examples]
          additionalProperties: false
          properties:
            source: {enum: [given, generated, none]}
            are_real: {type: boolean}
            examples:
              type: object
              propertyNames: {enum: [calibration, search, held_out]}
              additionalProperties: {type: integer}
        timing:
          description: Null if the time was up before the original had run.
          type: [object, "null"]
          required: [workload, shapes, threads, processor, runtime, original_ms]
          additionalProperties: false
          properties:
            workload: {type: string}
            shapes: {$ref: "#/components/schemas/InputShapes"}
            threads: {type: integer}
            processor: {type: string}
            runtime: {type: string, description: The ONNX Runtime that measured.}
            original_ms: {type: [number, "null"]}
        notes: {type: array, items: {type: string}}
        candidates: {type: array, items: {$ref: "#/components/schemas/Candidate"}}
        is_complete: {type: boolean, description: False if `tune_timeout_s` ended the search.}
        seconds: {type: number}
        sites:
          description: Of the result, in the order of its plan's precisions.
          type: array
          items:
            type: object
            required: [node, weight, kind, precision]
            additionalProperties: false
            properties:
              node: {type: string}
              weight: {type: [string, "null"]}
              kind: {enum: [product, convolution, lookup]}
              precision: {$ref: "#/components/schemas/Precision"}

    Report:
      type: object
      required:
        [target, passes, assume, exact, counters, declined, nodes, ops, bytes, timings_ms]
      additionalProperties: false
      properties:
        target: {$ref: "#/components/schemas/Target"}
        runtime:
          description: >
            The oldest ONNX Runtime release that runs the result. Reports stored by 0.1.0 lack it.
          type: string
          examples: ["1.17", "1.20.1"]
        passes:
          description: The selected passes, in the catalogue's order.
          type: array
          items: {type: string}
        assume:
          description: What the caller promised about the inputs. The result is right only for those.
          type: array
          items: {enum: [right_padding, batch_1, padding_unread]}
        outputs:
          description: The option of that name, if it was given.
          type: array
          items: {type: string}
        token:
          description: The option of that name, if it was given.
          enum: [first, last]
        shapes:
          description: The option of that name, if it was given.
          type: array
          items: {type: string, examples: ["batch=1", "pixels=1x3x224x224"]}
        float16_io:
          description: The option of that name, if it was given.
          type: boolean
        notes:
          description: What an option has left undone, if anything.
          type: array
          items:
            type: object
            required: [option, message]
            additionalProperties: false
            properties:
              option: {type: string}
              message: {type: string}
              model: {$ref: "#/components/schemas/ModelPath"}
        exact:
          description: No lossy pass rewrote anything.
          type: boolean
        counters:
          description: Rewrites by each selected pass, including those that a later pass absorbed.
          $ref: "#/components/schemas/Counts"
        declined:
          type: array
          items: {$ref: "#/components/schemas/Decline"}
        opset:
          description: Of the default domain; 0 if the model does not import it.
          type: object
          required: [before, after]
          additionalProperties: {type: integer}
        nodes: {$ref: "#/components/schemas/Change"}
        ops:
          description: Nodes by operator, subgraphs included. Other domains read `domain.Type`.
          type: object
          required: [before, after]
          additionalProperties: false
          properties:
            before: {$ref: "#/components/schemas/Counts"}
            after: {$ref: "#/components/schemas/Counts"}
        bytes: {$ref: "#/components/schemas/Change"}
        tuning: {$ref: "#/components/schemas/Tuning"}
        verification: {$ref: "#/components/schemas/Verification"}
        models:
          description: A folder's reports, by each model's path. The other keys then hold the totals.
          type: object
          additionalProperties: {$ref: "#/components/schemas/Report"}
        interface:
          description: >
            The result's inputs, without initializers, and its outputs. Names are cut at 160 bytes,
            and `dims` is null above rank 12.
            A folder has it only under `models`, and reports stored by 0.1.0 lack it.
          type: object
          required: [inputs, outputs, left_out]
          additionalProperties: false
          properties:
            inputs: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Port"}}
            outputs: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Port"}}
            left_out: {$ref: "#/components/schemas/Count"}
        timings_ms:
          type: object
          required: [read, passes, plan]
          additionalProperties: {type: number, minimum: 0}

    JobState: {type: string, enum: [queued, running, succeeded, failed, cancelled]}

    JobSource:
      description: The route that the job came by. One from `/optimize` keeps no model.
      type: string
      enum: [jobs, optimize, mlflow, huggingface, s3]

    Job:
      type: object
      required:
        [id, name, state, source, origin, created_at, started_at, finished_at, attempts, crashes,
         options, counters, result, error]
      additionalProperties: false
      properties:
        id: {type: string, pattern: "^[0-9a-f]{32}$"}
        name: {type: [string, "null"], description: The file name of the `model` part.}
        state: {$ref: "#/components/schemas/JobState"}
        source: {$ref: "#/components/schemas/JobSource"}
        origin:
          description: Where a fetched model came from, and what became of it. Keys vary by `kind`.
          type: [object, "null"]
          required: [kind]
          properties:
            kind: {enum: [url, mlflow, huggingface, s3]}
            url_is_shortened: {type: boolean, description: "`url` lacks a query, a user name or its end."}
            skipped: {type: string, description: Why the job succeeded without a result.}
            registry: {type: string, description: "The address of MLflow or the hub, once the job has ended."}
            samples_artifact: {type: string, description: The file that the rule names as samples.}
            runtime: {type: string, description: The release that an MLflow job wrote for.}
        created_at: {type: string, format: date-time}
        started_at: {type: [string, "null"], format: date-time}
        finished_at: {type: [string, "null"], format: date-time}
        attempts: {type: integer, minimum: 0, description: How often it was started.}
        crashes: {type: integer, minimum: 0, description: How often the process died while it ran.}
        options: {$ref: "#/components/schemas/Options"}
        counters:
          oneOf: [{$ref: "#/components/schemas/Counts"}, {type: "null"}]
        summary:
          description: >
            Only in a list, for a job that was verified or searched. Jobs stored by 0.1.0 lack it.
          type: object
          required: [verdict, speedup]
          additionalProperties: false
          properties:
            verdict: {type: [string, "null"], description: That of the report's `verification`.}
            speedup:
              description: >
                The chosen candidate's, or else the verification's. Null for several models.
              type: [number, "null"]
        result:
          description: What `/jobs/{id}/model` serves.
          type: [object, "null"]
          required: [media_type, bytes]
          additionalProperties: false
          properties:
            media_type: {enum: [application/octet-stream, application/x-tar]}
            bytes: {$ref: "#/components/schemas/Count"}
        error:
          description: Why the job failed, or why a queued one had to be put off.
          type: [object, "null"]
          required: [code, detail]
          additionalProperties: false
          properties:
            code: {type: string, description: "A problem's `code`, or `crashed`."}
            detail: {type: string}
            verification: {$ref: "#/components/schemas/Verification"}
            model: {$ref: "#/components/schemas/ModelPath"}
            unmet: {$ref: "#/components/schemas/Unmet"}
            declined: {$ref: "#/components/schemas/UnmetDeclines"}

    Drawing:
      description: Nodes in an order in which they can run, without constants.
      type: array
      maxItems: 600
      items:
        type: object
        required: [op, name, inputs, is_new]
        additionalProperties: false
        properties:
          op: {type: string}
          name: {type: string}
          inputs:
            description: Indices of earlier nodes.
            type: array
            items: {$ref: "#/components/schemas/Count"}
          is_new: {type: boolean, description: A pass made it.}
          attributes:
            description: >
              Long values are cut. This and the next three are absent if they are empty, and in
              jobs stored by 0.1.0. Those three are only in `after`. Attributes and values end once
              a block has 512 KiB of them.
            type: array
            maxItems: 16
            items:
              type: object
              required: [name, value]
              additionalProperties: false
              properties:
                name: {type: string}
                value: {type: string}
          reads: {type: array, maxItems: 16, items: {$ref: "#/components/schemas/Port"}}
          writes: {type: array, maxItems: 16, items: {$ref: "#/components/schemas/Port"}}
          replaces:
            description: Indices of the nodes in `before` that it stands for.
            type: array
            maxItems: 128
            items: {$ref: "#/components/schemas/Count"}

    Port:
      description: An input or an output, as the model declares it or, for a node, as inferred.
      type: object
      required: [name, type, dims]
      additionalProperties: false
      properties:
        name: {type: string}
        type:
          type: string
          examples: [float32, "sequence<map<int64,float32>>"]
        dims:
          description: Sizes, symbols, or null where neither is given. Null if there is no shape.
          type: [array, "null"]
          items: {type: [integer, string, "null"], minimum: 0}
        has_default:
          description: Present, and true, on an input that is also an initializer.
          type: boolean

    Inspection:
      type: object
      required:
        [ir_version, opsets, producer, inputs, outputs, nodes, ops, functions, bytes, weights,
         external_data]
      additionalProperties: false
      properties:
        ir_version: {type: integer}
        opsets:
          type: array
          items:
            type: object
            required: [domain, version]
            additionalProperties: false
            properties:
              domain: {type: string, description: The default domain reads `ai.onnx`.}
              version: {type: integer}
        producer:
          type: object
          required: [name, version]
          additionalProperties: false
          properties:
            name: {type: string}
            version: {type: string}
        inputs: {type: array, items: {$ref: "#/components/schemas/Port"}}
        outputs: {type: array, items: {$ref: "#/components/schemas/Port"}}
        nodes: {$ref: "#/components/schemas/Count"}
        ops: {$ref: "#/components/schemas/Counts"}
        functions:
          type: array
          items:
            type: object
            required: [name, nodes]
            additionalProperties: false
            properties:
              name: {type: string}
              nodes: {$ref: "#/components/schemas/Count"}
        bytes:
          type: object
          required: [file, weights]
          additionalProperties: false
          properties:
            file: {$ref: "#/components/schemas/Count"}
            weights: {$ref: "#/components/schemas/Count"}
        weights:
          description: Initializers and tensor attributes by element type, external ones included.
          type: object
          additionalProperties:
            type: object
            required: [tensors, elements, bytes]
            additionalProperties: false
            properties:
              tensors: {$ref: "#/components/schemas/Count"}
              elements: {$ref: "#/components/schemas/Count"}
              bytes: {$ref: "#/components/schemas/Count"}
        external_data:
          type: array
          items:
            type: object
            required: [location, tensors, needed_bytes, found_bytes]
            additionalProperties: false
            properties:
              location: {type: string}
              tensors: {$ref: "#/components/schemas/Count"}
              needed_bytes: {$ref: "#/components/schemas/Count"}
              found_bytes:
                description: The file's size, or null if it was not sent.
                type: [integer, "null"]

    Catalogue:
      type: object
      required: [targets, passes, presets, options]
      additionalProperties: false
      properties:
        targets: {$ref: "#/components/schemas/Targets"}
        passes:
          type: array
          items:
            type: object
            required: [name, summary, lossy, usable_on, default_on, operators]
            additionalProperties: false
            properties:
              name: {type: string}
              summary: {type: string}
              lossy: {type: boolean}
              usable_on: {$ref: "#/components/schemas/Targets"}
              default_on: {$ref: "#/components/schemas/Targets"}
              operators:
                description: What `require` looks for in the result. If empty, only declines count.
                type: array
                items: {type: string}
        presets:
          description: The built-in ones and those of the configuration file.
          type: array
          items:
            type: object
            required: [name, passes]
            additionalProperties: false
            properties:
              name: {type: string}
              passes:
                description: What the preset stands for on each target.
                type: object
                propertyNames: {$ref: "#/components/schemas/Target"}
                additionalProperties: {type: array, items: {type: string}}
              max_drift: {type: string, description: "The budget that it holds, as written."}
              drift: {type: string}
        options:
          description: The options of a job, for a client that builds a form or checks a request.
          type: array
          items:
            type: object
            required: [name, type, summary, details, placeholder, commands]
            additionalProperties: false
            properties:
              name: {type: string}
              type: {enum: [switch, integer, number, release, text, choice, list, sizes, url, file]}
              summary: {type: string, description: A phrase for people. Its wording may change.}
              details: {type: string, description: "Further sentences in Markdown, or none."}
              placeholder: {type: string, description: What the help calls its value.}
              example: {type: string}
              commands:
                description: Those that take it as a flag.
                type: array
                items: {enum: [optimize, verify]}
              turns_on: {type: string, description: The switch that it implies.}
              enum:
                description: >-
                  The choices, of which a `list` takes several. For a `file`, the words that may
                  stand in for it.
                type: array
                items: {type: string}
              default: {type: string}
              minimum: {type: number}
              exclusiveMinimum: {type: number}
              maximum: {type: number}

    Targets:
      type: array
      items: {$ref: "#/components/schemas/Target"}

    Problem:
      type: object
      required: [type, title, status, code, detail]
      additionalProperties: false
      properties:
        type: {const: "about:blank"}
        title: {type: string}
        status: {type: integer, minimum: 400, maximum: 599}
        code:
          type: string
          enum:
            - invalid_option
            - invalid_request
            - not_found
            - method_not_allowed
            - not_acceptable
            - not_finished
            - no_result
            - key_reused
            - range_not_satisfiable
            - limit_exceeded
            - not_onnx
            - invalid_model
            - missing_data
            - cannot_convert
            - requirement_unmet
            - not_verified
            - origin_not_allowed
            - upstream_error
            - upstream_unavailable
            - verification_failed
            - verifier_unavailable
            - io_error
            - internal_error
            - cancelled
            - no_space
            - unauthorized
            - forbidden
            - too_slow
            - busy
            - shutting_down
            - worker_only
            - not_ready
        detail:
          description: A sentence for people. Its wording may change.
          type: string
        verification:
          $ref: "#/components/schemas/Verification"
          description: With `verification_failed`.
        model: {$ref: "#/components/schemas/ModelPath"}
        unmet: {$ref: "#/components/schemas/Unmet"}
        declined: {$ref: "#/components/schemas/UnmetDeclines"}

    Unmet:
      description: With `requirement_unmet`, each required pass that fell short.
      type: array
      minItems: 1
      items:
        type: object
        required: [pass, cause]
        additionalProperties: false
        properties:
          pass: {type: string}
          cause: {type: string, enum: [declined, no_operator]}

    UnmetDeclines:
      description: With `requirement_unmet`, the declines of the required passes.
      type: array
      items: {$ref: "#/components/schemas/Decline"}
