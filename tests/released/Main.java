package dev.app;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.charset.Charset;
import java.util.ServiceLoader;

/** Asks for what several of audit's rules look for. */
public class Main {
    record Finding(String rule, int line) {}

    record Place(String path) {}

    public interface Plugin {}

    public static class First implements Plugin {}

    @picocli.CommandLine.Command(name = "app")
    static class Options {
        @picocli.CommandLine.Option(names = "--level")
        int level;
    }

    public static void main(String[] args) throws Exception {
        new picocli.CommandLine(new Options()).parseArgs(args);
        ObjectMapper mapper = new ObjectMapper();
        mapper.readValue(args[0], Place[].class);
        System.out.println(mapper.writeValueAsString(new Finding("r", 1)));
        Main.class.getResourceAsStream("/rules.txt");
        Charset.forName(args[1]);
        ServiceLoader.load(Plugin.class).findFirst();
    }
}
