# The polyglot domain's sandbox: the toolchains that attempt and grade its exercises, with no network.
# Nothing relies on ENV, which `--rootfs` does not apply.
FROM debian:trixie-slim AS toolchains
RUN apt-get update \
 && apt-get install -y --no-install-recommends git procps python3 python3-pytest \
      g++ libboost-dev libcatch2-dev libtbb-dev golang-go openjdk-21-jdk-headless nodejs cargo \
 && rm -rf /var/lib/apt/lists/*

# The clients that download the libraries stay out of the image.
FROM toolchains AS downloads
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates ivy npm

FROM toolchains AS go
COPY go/warm_test.go /warm/
RUN cd /warm && export GOCACHE=/opt/polyglot/go && go mod init warm && go test && rm -f $GOCACHE/trim.txt

FROM downloads AS javascript
RUN npm install --prefix /javascript --ignore-scripts --no-audit --no-fund \
      jest@29.7.0 @babel/core@7.25.2 @exercism/babel-preset-javascript@0.2.1 core-js@3.37.1

FROM downloads AS java
COPY java /warm
RUN cd /warm && java -jar /usr/share/java/ivy.jar -warn -retrieve '/opt/polyglot/java/[artifact].[ext]' \
 && javac -J-XX:+UseSerialGC -J-XX:ArchiveClassesAtExit=/opt/polyglot/java/javac.jsa -J-Xlog:disable \
      -proc:none -cp '/opt/polyglot/java/*' WarmTest.java \
 && java -XX:+UseSerialGC -XX:ArchiveClassesAtExit=/opt/polyglot/java/junit.jsa -Xlog:disable \
      -cp "$(printf %s: /opt/polyglot/java/*.jar)" org.junit.platform.console.ConsoleLauncher \
      execute -cp . --scan-classpath --reports-dir reports

FROM downloads AS rust
COPY rust /warm
# Crates for Windows and WebAssembly must be there for Cargo to resolve versions, but their libraries need not.
RUN cd /warm && cargo vendor --quiet /opt/polyglot/rust/crates \
 && find /opt/polyglot/rust/crates \( -name '*.a' -o -name '*.lib' \) -delete \
 && mkdir /.cargo && cp config.toml /.cargo/ && cargo build --target-dir /opt/polyglot/rust/target \
 && chmod -R a+rX /opt/polyglot

# Node and Cargo look in every folder above the current one, so / serves all exercises.
FROM toolchains
COPY --from=go /opt/polyglot /opt/polyglot
COPY --from=javascript /javascript/node_modules /node_modules
COPY --from=java /opt/polyglot /opt/polyglot
COPY --from=rust /opt/polyglot /opt/polyglot
COPY rust/config.toml /.cargo/
COPY go/go /usr/local/bin/
COPY cpp/catch.hpp /opt/polyglot/cpp/test/
USER 65533:65533
