<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it lists the jars of Trino's server and JDBC driver. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.lab</groupId>
  <artifactId>trino</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.trino</groupId><artifactId>trino-root</artifactId><version>476</version><type>pom</type><scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency><groupId>io.trino</groupId><artifactId>trino-main</artifactId><version>476</version></dependency>
    <dependency><groupId>io.trino</groupId><artifactId>trino-jdbc</artifactId><version>476</version></dependency>
  </dependencies>
</project>
