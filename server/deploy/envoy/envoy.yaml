# Envoy in front of two replicas. docs/production.md explains it, and `make mesh-test` runs this file.
admin:
  address:
    socket_address: {address: 127.0.0.1, port_value: 9901}

static_resources:
  listeners:
    - name: wordferry
      address:
        socket_address: {address: 127.0.0.1, port_value: 50050}
      # Envoy can retry only a request that it has kept whole, and one may have 4 MiB.
      per_connection_buffer_limit_bytes: 5242880
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: wordferry
                codec_type: HTTP2
                stream_idle_timeout: 0s # a large batch is silent until its answer
                http2_protocol_options:
                  max_concurrent_streams: 10000
                http_filters: &router
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: wordferry
                      domains: ["*"]
                      # So that replicas can tell when all are full, and ask for no retry.
                      include_request_attempt_count: true
                      routes:
                        - match: {prefix: /}
                          route:
                            cluster: wordferry
                            timeout: 0s # the default would end every call at 15 s
                            max_stream_duration:
                              grpc_timeout_header_max: 0s # keep to the caller's deadline
                            retry_policy:
                              # Every call is safe to repeat, so a reset may be retried too.
                              retry_on: connect-failure,refused-stream,reset,unavailable,cancelled
                              num_retries: 2
                              retry_back_off: &soon {base_interval: 0.002s, max_interval: 0.01s}
                              retry_host_predicate: &elsewhere
                                - name: envoy.retry_host_predicates.previous_hosts
                                  typed_config:
                                    "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                              # A dead replica has the fewest requests, so it is drawn again and again.
                              host_selection_retry_max_attempts: 50

    - name: wordferry-http
      address:
        socket_address: {address: 127.0.0.1, port_value: 8080}
      per_connection_buffer_limit_bytes: 5242880
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: wordferry-http
                use_remote_address: true
                stream_idle_timeout: 0s
                request_headers_timeout: 15s
                http_filters: *router
                route_config:
                  virtual_hosts:
                    - name: wordferry-http
                      domains: ["*"]
                      routes:
                        # A translated file waits in the replica that made it.
                        - match:
                            safe_regex: {regex: "/(v2/document|translate_file|download_file).*"}
                          route:
                            cluster: wordferry-files
                            timeout: 0s
                            hash_policy: [{connection_properties: {source_ip: true}}]
                        # Repeating a call that has arrived would make a second glossary.
                        - match:
                            safe_regex: {regex: "/v[23]/glossaries.*"}
                          route:
                            cluster: wordferry-http
                            timeout: 0s
                            retry_policy:
                              retry_on: connect-failure
                              retry_host_predicate: *elsewhere
                              host_selection_retry_max_attempts: 50
                        - match: {prefix: /}
                          route:
                            cluster: wordferry-http
                            timeout: 0s
                            retry_policy:
                              # Not 429, since another replica would double a key's rate.
                              retry_on: connect-failure,reset,retriable-status-codes
                              retriable_status_codes: [503]
                              num_retries: 2
                              retry_back_off: *soon
                              retry_host_predicate: *elsewhere
                              host_selection_retry_max_attempts: 50

  clusters:
    - name: wordferry
      type: STATIC
      connect_timeout: 1s
      lb_policy: LEAST_REQUEST
      common_lb_config:
        update_merge_window: 0s # by default a change of health takes effect up to a second late
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
      load_assignment:
        cluster_name: wordferry
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 50051}
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 50052}
      health_checks:
        - grpc_health_check: {service_name: readiness}
          interval: 0.5s
          no_traffic_interval: 0.5s
          timeout: 2s
          unhealthy_threshold: 2
          healthy_threshold: 1
      circuit_breakers: &generous
        thresholds:
          # The replicas decide what is too much.
          - max_requests: 20000
            max_connections: 20000
            max_pending_requests: 20000
            # When one of two replicas dies, half of all calls need a retry at once.
            retry_budget:
              budget_percent: {value: 100}
              min_retry_concurrency: 256
      outlier_detection: &ejection
        # A refusal counts as a 503. Ejecting for those would take away capacity under overload,
        # so only failures to connect, and resets, eject a replica.
        split_external_local_origin_errors: true
        consecutive_local_origin_failure: 3
        enforcing_consecutive_5xx: 0
        enforcing_success_rate: 0
        enforcing_local_origin_success_rate: 0
        interval: 1s
        base_ejection_time: 5s
        max_ejection_percent: 50

    - name: wordferry-http
      type: STATIC
      connect_timeout: 1s
      lb_policy: LEAST_REQUEST
      common_lb_config: {update_merge_window: 0s}
      typed_extension_protocol_options: &http
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          common_http_protocol_options: {idle_timeout: 60s} # a replica closes after 75 s
          explicit_http_config:
            http_protocol_options: {}
      load_assignment:
        cluster_name: wordferry-http
        endpoints: &replicas
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8081}
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8082}
      health_checks: &ready
        - http_health_check: {path: /health}
          interval: 0.5s
          no_traffic_interval: 0.5s
          timeout: 2s
          unhealthy_threshold: 2
          healthy_threshold: 1
      circuit_breakers: *generous
      outlier_detection: *ejection

    - name: wordferry-files
      type: STATIC
      connect_timeout: 1s
      lb_policy: RING_HASH
      typed_extension_protocol_options: *http
      load_assignment:
        cluster_name: wordferry-files
        endpoints: *replicas
      health_checks: *ready
