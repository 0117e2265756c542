<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of a Joern installation. install.sh copies them; nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>secoracle</groupId>
  <artifactId>joern-installation</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <joern.version>4.0.379</joern.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.joern</groupId>
      <artifactId>joern-cli_3</artifactId>
      <version>${joern.version}</version>
      <exclusions>
        <!-- Gradle's tooling API is not on Maven Central. It only serves to fetch the
             dependencies of an analysed project, which a scan never does. -->
        <exclusion>
          <groupId>org.gradle</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <!-- A third of the download, and used by the Ruby front end alone. -->
        <exclusion>
          <groupId>org.jruby</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.antlr</groupId>
          <artifactId>antlr4</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>io.joern</groupId>
      <artifactId>c2cpg_3</artifactId>
      <version>${joern.version}</version>
    </dependency>
    <dependency>
      <groupId>io.joern</groupId>
      <artifactId>pysrc2cpg_3</artifactId>
      <version>${joern.version}</version>
    </dependency>
    <dependency>
      <groupId>io.joern</groupId>
      <artifactId>javasrc2cpg_3</artifactId>
      <version>${joern.version}</version>
      <exclusions>
        <exclusion>
          <groupId>org.gradle</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <!-- Joern reports several kinds of failure only in its log, which the scanner reads. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-jdk14</artifactId>
      <version>2.0.7</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>2.8</version>
      </plugin>
    </plugins>
  </build>
</project>
