# This file has not been run against Envoy itself.
# Start Sluice with --grpc-listen 127.0.0.1:8081. The application is on port 3000.
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 8000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: edge
                use_remote_address: true
                # Behind load balancers, set xff_num_trusted_hops to how many a request passes, or all
                # clients share one address. Clients must then have no way to Envoy but through them.
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - {match: {prefix: /}, route: {cluster: app}}
                      rate_limits:
                        - actions:
                            - remote_address: {}
                            - request_headers: {header_name: ":method", descriptor_key: method}
                            - request_headers: {header_name: ":path", descriptor_key: path}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: edge
                      # Above --redis-timeout, so that a rule's failure policy gets to answer.
                      timeout: 0.25s
                      failure_mode_deny: true
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service: {envoy_grpc: {cluster_name: sluice}}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}
    - name: sluice
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: sluice
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
