import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;

/** Compiling and running this loads the classes that go into the JVM's start-up archives. */
class WarmTest {
    @Test
    void loadsTheUsualAssertions() {
        assertThat(List.of("a").stream().map(text -> text + 1).toList()).containsExactly("a1");
        assertThat("a".length()).isEqualTo(1);
        assertThatThrownBy(() -> Integer.parseInt("a")).hasMessageContaining("a");
    }
}
