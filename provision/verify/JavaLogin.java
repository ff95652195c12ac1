import com.sun.security.auth.module.Krb5LoginModule;
import java.util.HashMap;
import java.util.Map;
import javax.security.auth.Subject;

/**
 * Logs in as a daemon does: JavaLogin KEYTAB PRINCIPAL.
 *
 * Hosts may have no compiler, so the class is shipped too: javac --release 8 -g:none JavaLogin.java
 */
public class JavaLogin {
    public static void main(String[] arguments) {
        Map<String, String> options = new HashMap<>();
        options.put("useKeyTab", "true");
        options.put("doNotPrompt", "true");
        options.put("refreshKrb5Config", "true");
        options.put("keyTab", arguments[0]);
        options.put("principal", arguments[1]);
        try {
            Krb5LoginModule module = new Krb5LoginModule();
            module.initialize(new Subject(), null, new HashMap<String, Object>(), options);
            module.login();
            System.out.println("verify: logged in");
        } catch (Exception refusal) {
            System.out.println("verify: refused: " + refusal.getMessage());
        }
    }
}
