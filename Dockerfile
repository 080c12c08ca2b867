# CI cannot build this file. It does test the package that the file installs.
FROM debian:12-slim AS build
WORKDIR /sluice
COPY . .
RUN ./run package

FROM debian:12-slim
COPY --from=build /sluice/build/sluice_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/sluice_*.deb \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 65534:65534
# Beyond loopback, Sluice needs SLUICE_TOKEN or --no-auth.
ENV SLUICE_LISTEN=0.0.0.0:8080 SLUICE_RULES=/etc/sluice/rules.yaml
EXPOSE 8080
ENTRYPOINT ["sluice"]
CMD ["serve"]
