package dev.watch;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

record Evidence(String path, int line) {}

record Finding(String rule, String severity, List<Evidence> evidence) {}

record Report(List<Finding> findings) {}

class Json {
    private static final ObjectMapper MAPPER = new ObjectMapper();

    static String write(Object value) throws IOException {
        return MAPPER.writerWithDefaultPrettyPrinter().writeValueAsString(value);
    }

    static <T> T read(Path file, Class<T> type) throws IOException {
        return MAPPER.readValue(file.toFile(), type);
    }
}
