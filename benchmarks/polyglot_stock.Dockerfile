# The polyglot sandbox, with what the benchmark's stock test commands need besides. For polyglot_grading.py.
# It takes two more build contexts: `gradle`, an unpacked Gradle 8, and `benchmark`, the checkout.
ARG SANDBOX
FROM $SANDBOX
USER 0
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates cmake make npm libboost-date-time-dev
COPY --from=gradle . /opt/gradle
COPY --from=benchmark java/exercises/practice /warm
# These exercises name all the libraries. Their stubs fail, but only after the download.
RUN for exercise in hangman rest-api; do \
      /opt/gradle/bin/gradle --no-daemon --gradle-user-home /warm/home --project-dir /warm/$exercise test; \
    done; \
    mkdir /opt/gradle-cache && mv /warm/home/caches/modules-2 /opt/gradle-cache/ && chmod -R a+rX /opt/gradle-cache
USER 65533:65533
