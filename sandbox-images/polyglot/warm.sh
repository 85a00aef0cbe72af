#!/bin/sh
# Downloads each language's libraries and fills its caches, then gathers what the image needs under /out.
# A cache holds the paths that it was made with, so all is made where it will lie.
set -eu
OPT=/opt/polyglot

warm_go() {
  export GOCACHE=$OPT/go
  go mod init warm
  go test
  rm -f $GOCACHE/trim.txt
}

warm_java() {
  java -jar /usr/share/java/ivy.jar -warn -retrieve "$OPT/java/[artifact].[ext]"
  javac -J-XX:+UseSerialGC -J-XX:ArchiveClassesAtExit=$OPT/java/javac.jsa -J-Xlog:disable \
    -proc:none -cp "$OPT/java/*" WarmTest.java
  java -XX:+UseSerialGC -XX:ArchiveClassesAtExit=$OPT/java/junit.jsa -Xlog:disable \
    -cp "$(printf %s: $OPT/java/*.jar)" org.junit.platform.console.ConsoleLauncher \
    execute -cp . --scan-classpath --reports-dir reports --details none
}

warm_javascript() {
  npm ci --ignore-scripts --no-audit --no-fund
  find node_modules -type f \( -name '*.map' -o -name '*.d.ts' \) -delete
  mv node_modules /out/ # Node and Cargo look in every folder above the current one, so / serves all exercises
}

warm_rust() {
  cargo vendor --quiet $OPT/rust/crates >/dev/null
  # Crates for Windows and WebAssembly must be there for Cargo to resolve versions, but their libraries need not.
  find $OPT/rust/crates \( -name '*.a' -o -name '*.lib' \) -delete
  install -D -m 644 config.toml /out/.cargo/config.toml
  cargo build --config config.toml --target-dir $OPT/rust/target
}

mkdir -p /out/opt $OPT
started=
for language in go java javascript rust; do
  (cd /warm/$language; warm_$language) &
  started="$started $!"
done
for process in $started; do wait "$process"; done

install -D -m 644 /warm/cpp/catch.hpp $OPT/cpp/test/catch.hpp
install -D /warm/go/go /out/usr/local/bin/go
mv $OPT /out/opt/
chmod -R a+rX /out
