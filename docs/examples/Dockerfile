# docker build -f docs/examples/Dockerfile -t reprise .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o out/reprise ./cmd/reprise

# Alpine has the root certificates for S3, and the cp that engine-nsys.yaml uses.
FROM alpine:3
COPY --from=build /src/out/reprise /usr/local/bin/reprise
USER 65532:65532
ENTRYPOINT ["reprise"]
