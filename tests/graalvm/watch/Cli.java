package dev.watch;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A scanner shaped like DocsWatcher: records that reach Jackson through a helper. */
public class Cli {
    public static void main(String[] args) throws IOException {
        List<Evidence> evidence = new ArrayList<>();
        List<String> lines = Files.readAllLines(Path.of(args[0]));
        for (int index = 0; index < lines.size(); index++) {
            if (lines.get(index).contains("dall-e-2")) {
                evidence.add(new Evidence(args[0], index + 1));
            }
        }
        if (args.length > 1) {
            evidence.removeAll(List.of(Json.read(Path.of(args[1]), Evidence[].class)));
        }
        print(new Report(List.of(new Finding("retired-model", "breaking", evidence))));
    }

    static void print(Report report) throws IOException {
        System.out.println(Json.write(report));
    }
}
