package dev.cases;

import com.fasterxml.jackson.annotation.*;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.deser.DeserializationProblemHandler;
import com.fasterxml.jackson.databind.exc.MismatchedInputException;
import com.google.gson.*;
import java.io.*;
import java.lang.reflect.*;
import java.util.*;

/**
 * Runs the real libraries while reflection sees only some members, as it does in a native image.
 *
 * <p>Members are hidden by filling the cache that `Class` keeps of them. Two of GraalVM's rules have no likeness
 * on a JVM, and are stated here: a record needs all its accessors, and an object that no constructor made needs
 * `unsafeAllocated`.
 */
public class Oracle {
    static final ObjectMapper PLAIN = new ObjectMapper();
    static final String[] CACHES = {"declaredFields", "declaredMethods", "declaredConstructors"};
    static final Map<Class<?>, Field[]> FIELDS = new HashMap<>();
    static final Field[] SLOTS = new Field[CACHES.length];

    /** The members of a class, by kind, and the cache through which reflection finds them. */
    record Known(Object cache, Member[][] members) {}

    /** `refused` are the properties of the input that Jackson did not know. */
    record Behaviour(List<Object> results, List<String> refused) {}

    final Map<Class<?>, Known> classes = new LinkedHashMap<>();
    final Set<Class<?>> allocated = new HashSet<>();
    final List<String> inputs = new ArrayList<>();
    final Class<?> root;

    public static void main(String[] args) throws Exception {
        for (int kind = 0; kind < CACHES.length; kind++) {
            SLOTS[kind] = Class.forName("java.lang.Class$ReflectionData").getDeclaredField(CACHES[kind]);
            SLOTS[kind].setAccessible(true);
        }
        for (JsonNode given : PLAIN.readTree(System.in)) {
            Oracle oracle = new Oracle(given);
            for (JsonNode job : given.get("jobs")) {
                var chance = new Random(given.get("seed").asLong());
                var trials = oracle.trials(job.asText(), given.get("trials").asInt(), chance);
                System.out.println(PLAIN.writeValueAsString(List.of(given.get("name"), job, trials)));
            }
        }
    }

    Oracle(JsonNode given) throws Exception {
        Class<?> outer = Class.forName("dev.cases." + given.get("name").asText() + ".Case");
        root = Class.forName(outer.getName() + "$Root");
        given.get("inputs").forEach(input -> inputs.add(input.toString()));
        Method cacheOf = Class.class.getDeclaredMethod("reflectionData");
        cacheOf.setAccessible(true);
        Class<?>[] nested = outer.getDeclaredClasses();
        Arrays.sort(nested, Comparator.comparing(Class::getName));
        for (Class<?> type : nested) {
            type.getEnumConstants(); // an image has these without metadata
            Member[][] members = {type.getDeclaredFields(), type.getDeclaredMethods(), type.getDeclaredConstructors()};
            classes.put(type, new Known(cacheOf.invoke(type), new Member[CACHES.length][]));
            for (int kind = 0; kind < CACHES.length; kind++) {
                classes.get(type).members[kind] = (Member[]) SLOTS[kind].get(classes.get(type).cache);
            }
            if (!type.isEnum() && !type.isInterface()) {
                Arrays.sort(members[2], Comparator.comparing(Member::toString));
                Executable maker = type.isRecord() ? type.getDeclaredMethod("sample") : (Executable) members[2][0];
                maker.setAccessible(true);
                Parts.MAKERS.put(type, maker);
            }
            AccessibleObject.setAccessible((Field[]) members[0], true);
            FIELDS.put(type, (Field[]) members[0]);
        }
    }

    /** Sets of registered members, each with what it does to the library. None if that refuses the class. */
    List<Object> trials(String job, int most, Random chance) throws Exception {
        List<Object> all = new ArrayList<>(); // a class stands for its `unsafeAllocated`
        classes.values().forEach(known -> Arrays.stream(known.members).forEach(some -> all.addAll(List.of(some))));
        all.removeIf(member -> ((Member) member).isSynthetic());
        all.sort(Comparator.comparing(Object::toString));
        show(all);
        for (Known known : classes.values()) {
            SLOTS[0].set(known.cache, null);
        }
        allocated.clear();
        Behaviour usual;
        try {
            usual = run(job);
        } catch (JsonMappingException | RuntimeException refusal) {
            return List.of();
        }
        Set<Object> stated = new LinkedHashSet<>();
        for (var entry : classes.entrySet()) {
            Class<?> type = entry.getKey();
            boolean wasListed = SLOTS[0].get(entry.getValue().cache) != null;
            if (type.isRecord() && wasListed) {
                Arrays.stream(type.getRecordComponents()).forEach(part -> stated.add(part.getAccessor()));
            }
            if (job.startsWith("Gson reads") && allocated.contains(type) && !type.isRecord()) {
                var plain = Arrays.stream(type.getDeclaredConstructors()).filter(c -> c.getParameterCount() == 0).toList();
                stated.addAll(plain.isEmpty() ? List.of(type) : plain);
                all.addAll(plain.isEmpty() ? List.of(type) : List.of());
            }
        }

        Collections.shuffle(all, chance);
        List<Object> needed = new ArrayList<>(all);
        for (Object member : all) {
            if (outcome(job, without(needed, member), usual, stated).equals("same")) {
                needed.remove(member);
            }
        }
        List<Object> annotated = new ArrayList<>(all);
        annotated.removeIf(member -> ((AnnotatedElement) member).getAnnotations().length == 0);
        List<List<Object>> sets = new ArrayList<>(List.of(all, needed));
        for (int turn = 0; sets.size() < most - 2; turn++) {
            List<Object> some = new ArrayList<>(all);
            if (turn % 2 == 0 && turn / 2 < needed.size()) {
                some = without(needed, needed.get(turn / 2));
            } else if (turn % 4 == 1 && turn / 4 < annotated.size()) {
                some.remove(annotated.get(turn / 4));
            } else {
                some.removeIf(member -> chance.nextInt(all.size()) < 3);
            }
            sets.add(some);
        }
        // The usual mistakes: an entry that lacks one `allDeclared` flag, and no entry at all.
        Class<?> forgotten = List.of(Field.class, Method.class, Constructor.class).get(chance.nextInt(3));
        sets.add(all.stream().filter(member -> !forgotten.isInstance(member)).toList());
        sets.add(List.of());
        List<Object> trials = new ArrayList<>();
        for (List<Object> set : sets) {
            trials.add(List.of(set.stream().map(Oracle::spelt).toList(), outcome(job, set, usual, stated)));
        }
        return trials;
    }

    static List<Object> without(List<Object> members, Object member) {
        List<Object> rest = new ArrayList<>(members);
        rest.remove(member);
        return rest;
    }

    static List<Object> spelt(Object registered) {
        if (registered instanceof Executable code) {
            var parameters = Arrays.stream(code.getParameterTypes()).map(Class::getTypeName).toList();
            return List.of(code.getDeclaringClass().getName(), code instanceof Method ? code.getName() : "<init>", parameters);
        }
        if (registered instanceof Field field) {
            return List.of(field.getDeclaringClass().getName(), field.getName());
        }
        return List.of(((Class<?>) registered).getName());
    }

    String outcome(String job, List<Object> registered, Behaviour usual, Set<Object> stated) throws Exception {
        if (!registered.containsAll(stated)) {
            return "differs";
        }
        show(registered);
        try {
            Behaviour seen = run(job);
            return !seen.results.equals(usual.results) ? "differs" : seen.equals(usual) ? "same" : "refuses more";
        } catch (Exception | AssertionError failure) {
            return "differs";
        }
    }

    void show(List<Object> registered) throws Exception {
        Set<Object> shown = new HashSet<>(registered);
        for (Known known : classes.values()) {
            for (int kind = 0; kind < CACHES.length; kind++) {
                Member[] all = known.members[kind];
                SLOTS[kind].set(known.cache, Arrays.stream(all).filter(shown::contains).toList().toArray(Arrays.copyOf(all, 0)));
            }
        }
    }

    /** With a new mapper each time, as one remembers what it has found. */
    Behaviour run(String job) throws Exception {
        Behaviour seen = new Behaviour(new ArrayList<>(), new ArrayList<>());
        Gson gson = null;
        ObjectMapper jackson = null;
        if (job.startsWith("Gson")) {
            GsonBuilder builder = new GsonBuilder().serializeNulls();
            gson = (job.endsWith("@Expose") ? builder.excludeFieldsWithoutExposeAnnotation() : builder).create();
        } else {
            jackson = new ObjectMapper().addHandler(new DeserializationProblemHandler() {
                public boolean handleUnknownProperty(
                        DeserializationContext context, JsonParser in, JsonDeserializer<?> by, Object into, String name)
                        throws IOException {
                    seen.refused.add(name);
                    in.skipChildren();
                    return true;
                }
            });
            if (job.endsWith("fields")) {
                jackson.setVisibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY);
            }
        }
        if (job.contains("writes")) {
            for (Parts.round = 0; Parts.round <= Parts.LAST_ROUND; Parts.round++) {
                Object value = Parts.create(root);
                Parts.CALLS.clear();
                seen.results.add(PLAIN.readTree(gson != null ? gson.toJson(value) : jackson.writeValueAsString(value)));
                seen.results.add(Parts.CALLS.stream().map(call -> (String) call[0]).sorted().toList());
            }
            return seen;
        }
        Parts.round = Parts.LAST_ROUND;
        for (String input : inputs) {
            Parts.CALLS.clear();
            try {
                seen.results.add(dump(gson != null ? gson.fromJson(input, root) : jackson.readValue(input, root)));
                seen.results.add(Parts.CALLS.stream().map(call -> dump(call).toString()).sorted().toList());
            } catch (MismatchedInputException | JsonSyntaxException error) {
                seen.results.add("not for this class");
            }
        }
        return seen;
    }

    Object dump(Object value) {
        if (value instanceof Object[] array) {
            return dump(Arrays.asList(array));
        } else if (value instanceof Collection<?> items) {
            return items.stream().map(this::dump).toList();
        } else if (value instanceof Map<?, ?> map) {
            return List.of(dump(map.keySet()), dump(map.values()));
        } else if (value == null || value instanceof Enum || !FIELDS.containsKey(value.getClass())) {
            return String.valueOf(value);
        }
        allocated.add(value.getClass());
        List<Object> parts = new ArrayList<>(List.of(value.getClass().getName()));
        for (Class<?> type = value.getClass(); FIELDS.containsKey(type); type = type.getSuperclass()) {
            for (Field field : FIELDS.get(type)) {
                try {
                    parts.add(Modifier.isStatic(field.getModifiers()) ? "" : dump(field.get(value)));
                } catch (IllegalAccessException error) {
                    throw new AssertionError(error);
                }
            }
        }
        return parts;
    }
}
