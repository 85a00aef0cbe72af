<!-- The libraries that the exercises' build.gradle files name. The launcher's jar holds all of JUnit 5.10.0. -->
<ivy-module version="2.0">
  <info organisation="hyperagents" module="polyglot"/>
  <dependencies defaultconf="default->master">
    <dependency org="org.junit.platform" name="junit-platform-console-standalone" rev="1.10.0"/>
    <dependency org="org.assertj" name="assertj-core" rev="3.25.1"/>
    <dependency org="net.bytebuddy" name="byte-buddy" rev="1.14.11"/>
    <dependency org="io.reactivex.rxjava2" name="rxjava" rev="2.2.12"/>
    <dependency org="org.reactivestreams" name="reactive-streams" rev="1.0.3"/>
    <dependency org="org.json" name="json" rev="20190722"/>
  </dependencies>
</ivy-module>
