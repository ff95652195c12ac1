import java.io.FileReader;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;

/** KafkaClient set-up REPLICAS|use|loop SETTINGS_FILE... */
public class KafkaClient {
    static final TopicPartition PARTITION = new TopicPartition("events", 0);

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("set-up")) {
            setUp(read(arguments[2]), Short.parseShort(arguments[1]));
        } else if (arguments[0].equals("loop")) {
            Producer<String, String> producer = producer(read(arguments[1]));
            Repeat.rounds(() -> send(producer, "again"));
        } else {
            for (String file : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                try {
                    System.out.println(use(read(file)));
                } catch (Exception error) {
                    System.out.println(error.toString().replace('\n', ' '));
                }
            }
        }
        System.exit(0);
    }

    static Properties read(String file) throws Exception {
        Properties settings = new Properties();
        settings.load(new FileReader(file));
        return settings;
    }

    static void setUp(Properties settings, short replicas) throws Exception {
        Admin admin = Admin.create(settings);
        NewTopic topic = new NewTopic(PARTITION.topic(), 1, replicas);
        topic.configs(Collections.singletonMap("min.insync.replicas", "" + replicas));
        admin.createTopics(Arrays.asList(topic)).all().get();
        ScramCredentialInfo scram = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096);
        admin.alterUserScramCredentials(Arrays.asList(new UserScramCredentialUpsertion("app", scram, "app-secret")))
            .all().get();
        for (String user : new String[] {"User:alice", "User:app"}) {
            admin.createAcls(Arrays.asList(new AclBinding(
                new ResourcePattern(ResourceType.TOPIC, PARTITION.topic(), PatternType.LITERAL),
                new AccessControlEntry(user, "*", AclOperation.ALL, AclPermissionType.ALLOW)))).all().get();
        }
    }

    static Producer<String, String> producer(Properties settings) {
        settings.put("acks", "all");
        settings.put("max.block.ms", "300000");
        settings.put("delivery.timeout.ms", "300000");
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    static long send(Producer<String, String> producer, String text) throws Exception {
        return producer.send(new ProducerRecord<>(PARTITION.topic(), text)).get().offset();
    }

    static String use(Properties settings) throws Exception {
        String text = UUID.randomUUID().toString();
        try (Producer<String, String> producer = producer(settings);
             Consumer<String, String> consumer =
                 new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            long offset = send(producer, text);
            consumer.assign(Arrays.asList(PARTITION));
            consumer.seek(PARTITION, offset);
            return consumer.poll(Duration.ofSeconds(120)).iterator().next().value().equals(text) ? "ok" : "wrong text";
        }
    }
}
