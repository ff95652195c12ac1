<workflow-app xmlns="uri:oozie:workflow:1.0" name="touch">
  <start to="touch"/>
  <action name="touch">
    <java>
      <resource-manager>${master}:8032</resource-manager>
      <name-node>hdfs://${master}:8020</name-node>
      <main-class>Touch</main-class>
      <arg>/user/alice/${wf:id()}</arg>
    </java>
    <ok to="end"/>
    <error to="failed"/>
  </action>
  <kill name="failed"><message>${wf:errorMessage(wf:lastErrorNode())}</message></kill>
  <end name="end"/>
</workflow-app>
