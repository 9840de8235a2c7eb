package dev.cases;

import com.fasterxml.jackson.annotation.*;
import com.fasterxml.jackson.core.*;
import com.fasterxml.jackson.databind.*;
import com.google.gson.stream.*;
import java.io.IOException;
import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;

/** What the generated classes are made of. They tell `saw` of every call that they get. */
public class Parts {
    static final List<Object[]> CALLS = new ArrayList<>();
    static final Map<Class<?>, Executable> MAKERS = new HashMap<>();
    /** In each round below BITS, booleans differ in another way. Then plain values are empty, and then all. */
    static final int BITS = 7, LAST_ROUND = BITS + 1;
    static int round;

    static boolean isEmpty(Object value) {
        return round == LAST_ROUND || (round == BITS && !value.getClass().getName().startsWith("dev."));
    }

    public static <T> T saw(String member, T result, Object... arguments) {
        CALLS.add(new Object[] {member, result, arguments});
        return result;
    }

    public static <T> T value(T value) {
        return isEmpty(value) ? null : value;
    }

    public static int number(int value) {
        return isEmpty(value) ? 0 : value;
    }

    public static boolean flag(int number) {
        return round < BITS && (number >> round & 1) == 1;
    }

    /** Two fields that hold the like of each other can be told apart by the rounds in which they are null. */
    public static <T> T sometimes(int number, T value) {
        return round < BITS && !flag(number) ? null : value;
    }

    @SafeVarargs
    public static <T> List<T> list(T... values) {
        return new ArrayList<>(isEmpty(values[0]) ? List.of() : Arrays.asList(values));
    }

    public static <K, V> Map<K, V> map(K key, V value) {
        return new HashMap<>(isEmpty(value) ? Map.of() : Map.of(key, value));
    }

    /** By reflection, so that the audit finds no code that creates the class. */
    public static <T> T make(Class<T> type) {
        return round == LAST_ROUND ? null : type.cast(create(type));
    }

    static Object create(Class<?> type) {
        try {
            if (MAKERS.get(type) instanceof Method sample) {
                return sample.invoke(null);
            }
            Constructor<?> constructor = (Constructor<?>) MAKERS.get(type);
            return constructor.newInstance(Arrays.stream(constructor.getParameterTypes())
                    .map(kind -> Array.get(Array.newInstance(kind, 1), 0)).toArray());
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    @Retention(RetentionPolicy.RUNTIME) @JacksonAnnotationsInside @JsonIgnore
    public @interface Secret {}

    public static class Writer extends JsonSerializer<Object> {
        public void serialize(Object value, JsonGenerator out, SerializerProvider provider) throws IOException {
            out.writeString("custom");
        }
    }

    public static class Reader extends JsonDeserializer<Object> {
        public Object deserialize(JsonParser in, DeserializationContext context) throws IOException {
            in.skipChildren();
            return saw("Reader", null);
        }
    }

    public static class Adapter extends com.google.gson.TypeAdapter<Object> {
        public void write(JsonWriter out, Object value) throws IOException {
            out.value("custom");
        }

        public Object read(JsonReader in) throws IOException {
            in.skipValue();
            return saw("Adapter", null);
        }
    }

    public static class Printer implements com.google.gson.JsonSerializer<Object> {
        public com.google.gson.JsonElement serialize(
                Object value, java.lang.reflect.Type type, com.google.gson.JsonSerializationContext context) {
            return new com.google.gson.JsonPrimitive("custom");
        }
    }
}
