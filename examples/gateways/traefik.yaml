# traefik --entrypoints.web.address=127.0.0.1:8000 --providers.file.filename=traefik.yaml
# Sluice is on port 8080 and the application on 3000.
http:
  routers:
    app:
      rule: PathPrefix(`/`)
      middlewares: [sluice]
      service: app
  middlewares:
    sluice:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/auth
  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
