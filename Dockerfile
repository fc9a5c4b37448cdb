# An image of "cordon serve". NOT RUN: no test builds it.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /cordon ./cmd/cordon && mkdir /state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /cordon /cordon
COPY --from=build --chown=65532:65532 /state /state/cordon
USER 65532:65532
# The policy is /etc/cordon/cordon.yaml. Without $CORDON_STORE, the store is in /state.
ENV XDG_CONFIG_HOME=/etc XDG_STATE_HOME=/state
EXPOSE 8787
ENTRYPOINT ["/cordon"]
CMD ["serve", "--listen", ":8787"]
