import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.*;

/** What kcat cannot do. Answers each line of standard input with one line, so that one JVM serves every test. */
class Admin {
    static Object run(AdminClient admin, String command, String name, String[] rest) throws Exception {
        switch (command) {
        case "create": // TOPIC PARTITIONS SETTING=VALUE...
            var settings = new HashMap<String, String>();
            Arrays.stream(rest).skip(1).map(pair -> pair.split("=")).forEach(pair -> settings.put(pair[0], pair[1]));
            var topic = new NewTopic(name, Integer.parseInt(rest[0]), (short) 1).configs(settings);
            return admin.createTopics(List.of(topic)).all().get();
        case "widen": // TOPIC PARTITIONS
            return admin.createPartitions(Map.of(name, NewPartitions.increaseTo(Integer.parseInt(rest[0])))).all().get();
        case "trim": // TOPIC OFFSET
            var before = RecordsToDelete.beforeOffset(Long.parseLong(rest[0]));
            return admin.deleteRecords(Map.of(new TopicPartition(name, 0), before)).all().get();
        case "setting": // TOPIC SETTING
            var resource = new ConfigResource(ConfigResource.Type.TOPIC, name);
            return admin.describeConfigs(List.of(resource)).all().get().get(resource).get(rest[0]).value();
        case "committed": // GROUP
            var offsets = admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get();
            return offsets.values().stream().mapToLong(committed -> committed.offset()).sum();
        case "allow": // USER TYPE PREFIX OPERATION
            var pattern = new ResourcePattern(ResourceType.fromString(rest[0]), rest[1], PatternType.PREFIXED);
            var entry = new AccessControlEntry("User:" + name, "*", AclOperation.fromString(rest[2]), AclPermissionType.ALLOW);
            return admin.createAcls(List.of(new AclBinding(pattern, entry))).all().get();
        default:
            throw new IllegalArgumentException(command);
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (var admin = AdminClient.create(Map.<String, Object>of("bootstrap.servers", arguments[0]))) {
            var input = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = input.readLine()) != null;) {
                var words = line.split(" ");
                System.out.println(run(admin, words[0], words[1], Arrays.copyOfRange(words, 2, words.length)));
            }
        }
    }
}
