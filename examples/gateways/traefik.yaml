# For Traefik 3.7 or later. Sluice is on port 8080 and the application on 3000.
#   traefik --providers.file.filename=traefik.yaml --entrypoints.web.address=127.0.0.1:8000 \
#     --entrypoints.hook.address=127.0.0.1:8001 --ping.manualRouting \
#     --entrypoints.hook.forwardedHeaders.trustedIPs=127.0.0.1 \
#     --entrypoints.hook.forwardedHeaders.notAppendXForwardedFor
# Behind load balancers, list them in --entrypoints.web.forwardedHeaders.trustedIPs too.
http:
  routers:
    app:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares: [drop-claims, sluice]
      service: app
    hook:
      entryPoints: [hook]
      rule: Path(`/v1/auth`)
      service: hook
  middlewares:
    # A load balancer may pass these on from its client.
    drop-claims:
      headers:
        customRequestHeaders:
          X-Forwarded-Method: ""
          X-Forwarded-Host: ""
          X-Forwarded-Uri: ""
          X-Forwarded-Prefix: ""
          X-Forwarded-Tls-Client-Cert: ""
          X-Forwarded-Tls-Client-Cert-Info: ""
          X-Real-Ip: ""
    sluice:
      forwardAuth:
        # To fail closed when Sluice does not answer, ask port 8080 and remove all that is named hook.
        address: http://127.0.0.1:8001/v1/auth
        trustForwardHeader: true
  services:
    app:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:3000"}]
    hook:
      failover: {service: hook-sluice, fallback: ping@internal, errors: {status: ["502", "504"]}}
    hook-sluice:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:8080"}]
        serversTransport: hook
  serversTransports:
    hook:
      # Keep the second above the longest wait of a leaky bucket, and below forwardAuth's own 30s.
      forwardingTimeouts: {dialTimeout: 3s, responseHeaderTimeout: 20s}
